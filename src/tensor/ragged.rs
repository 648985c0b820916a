//! Batches whose samples differ in size: a table of samples, then their packed elements.
//!
//! Only built-in operators write the table. To all else such a tensor is opaque bytes.

/// Bytes that a ragged tensor needs beyond its elements at their bound. Plans store sizes that
/// follow from this, so it can never grow; the table uses less than half of it.
pub(crate) fn overhead_bytes(samples: u64) -> Option<u64> {
    samples.checked_add(1)?.checked_mul(2048)
}

pub(crate) use table::*;

/// `ops/image/device/recipe.cuh` has the same structs. Pairs are `[vertical, horizontal]`.
#[cfg_attr(not(feature = "runtime"), allow(dead_code))]
mod table {
    use bytemuck::{Pod, Zeroable};

    /// The most views of one picture.
    pub(crate) const VIEWS: usize = 16;
    /// Each view starts at a multiple of this.
    pub(crate) const VIEW_ALIGNMENT: usize = 16;

    #[derive(Clone, Copy, Debug, Pod, Zeroable)]
    #[repr(C)]
    pub(crate) struct Header {
        pub used_bytes: u64,
        pub samples: u32,
        pub channels: u32,
    }

    /// One picture. What is stored of it may be less than all: the parts that its readers need,
    /// each at the scale that they need.
    #[derive(Clone, Copy, Debug, Pod, Zeroable)]
    #[repr(C)]
    pub(crate) struct Entry {
        /// Of the real picture.
        pub size: [u32; 2],
        pub view_count: u64,
        pub views: [View; VIEWS],
    }

    /// Interleaved pixels, row after row, that show a rectangle of a picture.
    #[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
    #[repr(C)]
    pub(crate) struct View {
        /// From the start of the tensor.
        pub offset: u64,
        pub size: [u32; 2],
        /// Where the first stored pixel's corner lies in the real picture.
        pub origin: [f64; 2],
        /// Real pixels to a stored pixel.
        pub step: [f64; 2],
    }

    impl Entry {
        pub fn new(size: [u32; 2], views: &[View]) -> Self {
            let mut entry = Self { size, view_count: views.len() as u64, ..Self::zeroed() };
            entry.views[..views.len()].copy_from_slice(views);
            entry
        }

        pub fn views(&self) -> &[View] {
            &self.views[..self.view_count.min(VIEWS as u64) as usize]
        }
    }

    impl View {
        /// All of a picture, as it is.
        pub fn whole(size: [u32; 2]) -> Self {
            Self { offset: 0, size, origin: [0.0; 2], step: [1.0; 2] }
        }

        pub fn area(&self) -> u64 {
            u64::from(self.size[0]) * u64::from(self.size[1])
        }

        /// The stretch of the real picture that it shows along an axis.
        pub fn span(&self, axis: usize) -> [f64; 2] {
            [self.origin[axis], self.origin[axis] + self.step[axis] * f64::from(self.size[axis])]
        }

        /// `None` where a damaged table points outside the tensor.
        pub fn pixels<'a>(&self, tensor: &'a [u8], channels: usize) -> Option<&'a [u8]> {
            let bytes = usize::try_from(self.area()).ok()?.checked_mul(channels)?;
            tensor.get(usize::try_from(self.offset).ok()?..)?.get(..bytes)
        }
    }

    /// Where pixels may start in a tensor of this many samples.
    pub(crate) fn table_bytes(samples: usize) -> usize {
        size_of::<Header>() + samples * size_of::<Entry>()
    }

    pub(crate) fn write_table(table: &mut [u8], channels: usize, entries: &[Entry]) {
        let ends = (entries.iter().flat_map(Entry::views))
            .map(|view| view.offset + view.area() * channels as u64);
        let used_bytes = ends.fold(table_bytes(entries.len()) as u64, u64::max);
        let header =
            Header { used_bytes, samples: entries.len() as u32, channels: channels as u32 };
        let (head, rest) = table.split_at_mut(size_of::<Header>());
        head.copy_from_slice(bytemuck::bytes_of(&header));
        rest[..size_of_val(entries)].copy_from_slice(bytemuck::cast_slice(entries));
    }

    /// Zeros, where the tensor is too short.
    fn read<T: Pod>(tensor: &[u8], offset: usize) -> T {
        let bytes = tensor.get(offset..).and_then(|rest| rest.get(..size_of::<T>()));
        bytes.map_or(T::zeroed(), bytemuck::pod_read_unaligned)
    }

    /// A picture without views, where the table has no such sample.
    pub(crate) fn entry(tensor: &[u8], index: usize) -> Entry {
        let listed = index < read::<Header>(tensor, 0).samples as usize;
        if listed { read(tensor, table_bytes(index)) } else { Entry::zeroed() }
    }

    /// How many leading bytes of `tensor` are in use, so that a copy can stop there.
    pub(crate) fn used_bytes(tensor: &[u8]) -> usize {
        read::<Header>(tensor, 0).used_bytes.min(tensor.len() as u64) as usize
    }

    /// A sample's `[height, width, channels]` and elements; empty if there is no such sample.
    pub(crate) fn sample(tensor: &[u8], index: usize) -> ([usize; 3], &[u8]) {
        let channels = read::<Header>(tensor, 0).channels as usize;
        let view = entry(tensor, index).views[0];
        match view.pixels(tensor, channels) {
            Some(pixels) => ([view.size[0] as usize, view.size[1] as usize, channels], pixels),
            None => ([0, 0, channels], &[]),
        }
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn the_table_and_padding_fit_in_the_overhead() {
            for samples in [0, 1, 32, 65536] {
                let needed = table_bytes(samples) + samples * VIEWS * VIEW_ALIGNMENT;
                assert!(needed as u64 <= super::super::overhead_bytes(samples as u64).unwrap());
            }
        }

        #[test]
        fn samples_are_read_back_and_damage_gives_empty_ones() {
            let start = table_bytes(2);
            let mut tensor = vec![7; start + 100];
            let at = |offset: usize| View { offset: offset as u64, ..View::whole([2, 3]) };
            let entries = [Entry::new([2, 3], &[at(start)]), Entry::new([2, 3], &[at(start + 32)])];
            write_table(&mut tensor, 3, &entries);
            assert_eq!(used_bytes(&tensor), start + 50);
            assert_eq!(sample(&tensor, 1), ([2, 3, 3], &[7; 18][..]));
            assert!(sample(&tensor, 2).1.is_empty());
            assert_eq!(sample(&tensor[..start + 49], 1), ([0, 0, 3], &[][..]));
            assert!(sample(&[0xff; 4096], 1).1.is_empty());
            assert_eq!((used_bytes(&[0xff; 4096]), used_bytes(&[])), (4096, 0));
        }
    }
}
