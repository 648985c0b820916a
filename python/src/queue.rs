//! A runtime whose results can be asked for in any order, or never.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock, Weak},
    time::{Duration, Instant},
};

use streamplan::{Inputs, Outputs, OwnedTensor, Result, Runtime, SubmitError};

/// An iteration's outputs, by name.
pub type Results = Result<Vec<(String, OwnedTensor)>>;

/// A submitted iteration, and where its end is put.
#[derive(Clone)]
pub struct Ticket {
    pub iteration: u64,
    end: Arc<End>,
}

/// `None` for an iteration that was cancelled or dropped.
type End = OnceLock<Option<Results>>;

impl Ticket {
    pub fn end(&self) -> Option<&Option<Results>> {
        self.end.get()
    }
}

pub struct Queue {
    pub runtime: Runtime,
    /// One for each pending iteration, by its number.
    tickets: BTreeMap<u64, Weak<End>>,
}

impl Queue {
    pub fn new(runtime: Runtime) -> Self {
        Self { runtime, tickets: BTreeMap::new() }
    }

    pub fn run(&mut self, inputs: Inputs) -> Results {
        if self.tickets.is_empty() {
            return self.runtime.run(inputs).map(by_name);
        }
        let ticket = self.submit(inputs)?;
        self.redeem(&ticket, None);
        ticket.end().cloned().flatten().expect("nobody else can cancel it")
    }

    /// Waits for a free slot, if need be.
    pub fn submit(&mut self, mut inputs: Inputs) -> Result<Ticket> {
        loop {
            match self.runtime.submit(inputs) {
                Ok(iteration) => return Ok(self.ticket(iteration)),
                Err(SubmitError::Full(returned)) => inputs = returned,
                Err(other) => return Err(other.into()),
            }
            self.receive(None);
        }
    }

    pub fn submit_latest(&mut self, inputs: Inputs) -> Result<Ticket> {
        while self.receive(Some(Duration::ZERO)) {}
        let submitted = self.runtime.submit_latest(inputs)?;
        let ticket = self.ticket(submitted.iteration);
        if let Some(dropped) = submitted.dropped {
            self.end(dropped, None);
        }
        Ok(ticket)
    }

    pub fn cancel(&mut self, ticket: &Ticket) {
        if self.runtime.cancel(ticket.iteration) {
            self.end(ticket.iteration, None);
        }
    }

    /// Waits until the ticket has its end, or the time is up.
    pub fn redeem(&mut self, ticket: &Ticket, timeout: Option<Duration>) {
        let start = Instant::now();
        let left = || timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
        while ticket.end().is_none() && self.receive(left()) {}
    }

    pub fn finish_all(&mut self) {
        while self.receive(None) {}
    }

    fn ticket(&mut self, iteration: u64) -> Ticket {
        let ticket = Ticket { iteration, end: Arc::default() };
        self.tickets.insert(iteration, Arc::downgrade(&ticket.end));
        ticket
    }

    /// Returns whether an iteration was received.
    fn receive(&mut self, timeout: Option<Duration>) -> bool {
        let received = match timeout {
            Some(timeout) => self.runtime.receive_timeout(timeout),
            None => self.runtime.receive(),
        };
        let Some(outputs) = received else { return false };
        let (&oldest, _) = self.tickets.first_key_value().expect("each iteration has a ticket");
        self.end(oldest, Some(outputs.map(by_name)));
        true
    }

    fn end(&mut self, iteration: u64, results: Option<Results>) {
        if let Some(end) = self.tickets.remove(&iteration).and_then(|end| end.upgrade()) {
            let _ = end.set(results);
        }
    }
}

pub fn by_name(outputs: Outputs) -> Vec<(String, OwnedTensor)> {
    outputs.iter().map(|(name, tensor)| (name.to_owned(), OwnedTensor::from(&tensor))).collect()
}
