//! The file of `--order`.

use std::{fs, path::Path, sync::Arc};

use streamplan::{BoxError, DType, ImageFolder, Scope};

/// The indices of one or more epochs.
pub struct OrderFile {
    /// Of an epoch. It is not 0.
    length: usize,
    indices: Arc<Vec<usize>>,
    largest: usize,
    /// Where the largest index stands, for a message.
    place: String,
}

impl OrderFile {
    pub fn read(file: &Path) -> Result<Self, BoxError> {
        let is_array = file.extension().is_some_and(|it| it.eq_ignore_ascii_case("npy"));
        let order = if is_array { from_array(file)? } else { from_text(file)? };
        if order.indices.is_empty() {
            return Err(format!("the order {} has no index", file.display()).into());
        }
        Ok(order)
    }

    pub fn apply(&self, folder: ImageFolder) -> ImageFolder {
        let (length, indices) = (self.length, self.indices.clone());
        let rows = (indices.len() / length) as u64;
        let row = move |epoch| indices[(epoch % rows) as usize * length..][..length].to_vec();
        folder.order(length, move |epoch| Ok(row(epoch)))
    }

    /// The runtime would find a bad index only when its epoch begins.
    pub fn check(&self, pictures: u64) -> Result<(), BoxError> {
        let (Self { largest, place, .. }, last) = (self, pictures - 1);
        if *largest as u64 > last {
            return Err(format!("{place}: index {largest} is past the last picture, {last}").into());
        }
        Ok(())
    }
}

fn from_array(file: &Path) -> Result<OrderFile, BoxError> {
    let (scope, name) = (Scope::new(), file.display());
    let array = scope.load_npy(file)?;
    let (length, numbers): (_, Box<dyn Iterator<Item = i64>>) = match (array.dtype(), array.shape())
    {
        (DType::I64, &([length] | [_, length])) => {
            (length, Box::new(array.as_slice::<i64>()?.iter().copied()))
        }
        (DType::I32, &([length] | [_, length])) => {
            (length, Box::new(array.as_slice::<i32>()?.iter().map(|&it| it.into())))
        }
        (dtype, shape) => {
            let expected = "I64 or I32, as [indices] or [epochs, indices]";
            return Err(format!("the order {name} is {dtype}{shape:?}, not {expected}").into());
        }
    };
    let place = |at: usize| format!("{name}, row {}, position {}", at / length, at % length);
    let mut indices = Vec::with_capacity(array.shape().iter().product());
    for (at, number) in numbers.enumerate() {
        let not_one = |_| format!("{}: `{number}` is not an index", place(at));
        indices.push(usize::try_from(number).map_err(not_one)?);
    }
    let at = (0..indices.len()).max_by_key(|&at| indices[at]);
    let (largest, place) = at.map(|at| (indices[at], place(at))).unwrap_or_default();
    Ok(OrderFile { length, indices: indices.into(), largest, place })
}

fn from_text(file: &Path) -> Result<OrderFile, BoxError> {
    let name = file.display();
    let text = fs::read_to_string(file).map_err(|cause| format!("cannot read {name}: {cause}"))?;
    let (mut indices, mut largest, mut its_line) = (Vec::new(), 0, 1);
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let words = line.split(|c: char| c.is_whitespace() || c == ',' || c == ';');
        for word in words.filter(|word| !word.is_empty()) {
            let not_one = |_| format!("{name}, line {number}: `{word:.40}` is not an index");
            let index: usize = word.parse().map_err(not_one)?;
            if index > largest {
                (largest, its_line) = (index, number);
            }
            indices.push(index);
        }
    }
    let place = format!("{name}, line {its_line}");
    Ok(OrderFile { length: indices.len(), indices: indices.into(), largest, place })
}
