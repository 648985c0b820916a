//! What a runtime holds on its GPU.

use std::sync::Arc;

use crate::{
    Result,
    cuda::{Context, Stream},
};

/// Shared with every result in device memory, which may outlive the runtime.
pub(crate) struct Gpu {
    /// For copies that are no step of the plan.
    pub transfers: Stream,
    pub context: Arc<Context>,
    pub ordinal: usize,
    pub name: String,
    pub uuid: [u8; 16],
}

impl Gpu {
    pub fn new(context: Arc<Context>) -> Result<Arc<Self>> {
        let bound = context.bind()?;
        let (ordinal, info) = context.device()?;
        let transfers = Stream::new(&context)?;
        drop(bound);
        Ok(Arc::new(Self { transfers, context, ordinal, name: info.name, uuid: info.uuid }))
    }
}
