//! NumPy's `.npy` files.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek},
    path::Path,
};

use npyz::{Endianness, NpyHeader, Order, TypeChar};

use super::{DType, Dim, TensorType};
use crate::{Error, ErrorKind, Result, limits};

/// NumPy itself refuses longer headers.
const HEADER_BYTES: usize = 10_000;

/// A dense array in row-major order and native byte order.
pub(crate) struct Array {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

/// A file whose header has been read, so that it can be refused before its data is.
pub(crate) struct Reader<'a> {
    path: &'a Path,
    file: File,
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: usize,
    endianness: Endianness,
    order: Order,
}

impl<'a> Reader<'a> {
    /// Takes any version, byte order and memory order, unless the array passes `limit` bytes.
    pub fn open(path: &'a Path, limit: u64) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::io("read", path, cause))?;
        Self::start(path, file, limit).map_err(|cause| unreadable(path, cause))
    }

    fn start(path: &'a Path, mut file: File, limit: u64) -> io::Result<Self> {
        let header = read_header(&mut file, limit)?;
        let (dtype, endianness) = element_type(&header.dtype())?;
        let dims: Vec<Dim> = header.shape().iter().map(|&size| Dim::Fixed(size)).collect();
        let wanted = TensorType::new(dtype, dims).checked_bytes().filter(|&bytes| bytes <= limit);
        let wanted = wanted.ok_or_else(|| too_large(limit))?;
        let about = file.metadata()?;
        if about.is_file() {
            let found = about.len().saturating_sub(file.stream_position()?);
            if found < wanted {
                let message = format!("it is cut short, with {found} of {wanted} bytes of data");
                return Err(invalid(message));
            }
        }
        let shape = header.shape().iter().map(|&size| size as usize).collect();
        let bytes = usize::try_from(wanted).map_err(|_| too_large(limit))?;
        Ok(Self { path, file, dtype, shape, bytes, endianness, order: header.order() })
    }

    /// Fills `data`, which has room for exactly the array, in row-major and native byte order.
    pub fn read_into(mut self, data: &mut [u8]) -> Result<()> {
        let read = match self.order {
            Order::C => self.file.read_exact(data),
            Order::Fortran => self.read_column_major(data),
        };
        read.map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => unreadable(self.path, invalid("it is cut short")),
            _ => unreadable(self.path, cause),
        })?;
        if self.endianness != Endianness::of_machine() && self.dtype.size() > 1 {
            data.chunks_exact_mut(self.dtype.size()).for_each(<[u8]>::reverse);
        }
        if self.dtype == DType::Bool {
            for byte in data {
                *byte = u8::from(*byte != 0);
            }
        }
        Ok(())
    }

    /// Puts each element in its place as it arrives, so that the array is never held twice.
    fn read_column_major(&self, data: &mut [u8]) -> io::Result<()> {
        let (shape, element) = (&self.shape, self.dtype.size());
        let stride = |axis: usize| element * shape[axis + 1..].iter().product::<usize>();
        let strides: Vec<usize> = (0..shape.len()).map(stride).collect();
        let mut file = BufReader::new(&self.file);
        let (mut index, mut offset) = (vec![0; shape.len()], 0);
        for _ in 0..data.len() / element {
            file.read_exact(&mut data[offset..offset + element])?;
            for axis in 0..shape.len() {
                index[axis] += 1;
                offset += strides[axis];
                if index[axis] < shape[axis] {
                    break;
                }
                offset -= strides[axis] * std::mem::take(&mut index[axis]);
            }
        }
        Ok(())
    }
}

/// Reads a whole file, unless its array passes `limit` bytes.
pub(crate) fn read_at_most(path: &Path, limit: u64) -> Result<Array> {
    let reader = Reader::open(path, limit)?;
    let (dtype, shape) = (reader.dtype, reader.shape.clone());
    let mut bytes = bytemuck::try_zeroed_vec(reader.bytes)
        .map_err(|()| unreadable(path, io::ErrorKind::OutOfMemory.into()))?;
    reader.read_into(&mut bytes)?;
    Ok(Array { dtype, shape, bytes })
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    let kind = match cause.kind() {
        io::ErrorKind::InvalidData => ErrorKind::Input,
        io::ErrorKind::FileTooLarge => ErrorKind::Limit,
        io::ErrorKind::OutOfMemory => ErrorKind::OutOfMemory,
        _ => ErrorKind::Io,
    };
    Error::new(kind, format!("cannot read {}", path.display())).caused_by(cause)
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

fn too_large(limit: u64) -> io::Error {
    let (rank, bytes) = (limits::RANK, bytesize::ByteSize(limit));
    let message = format!("the array is past the limits of {rank} dimensions and {bytes}");
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}

/// Reads up to `count` bytes into memory that grows only as they arrive.
fn take(file: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(count).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `npyz` allocates the length that a header claims, recurses on its brackets and multiplies its
/// sizes unchecked, so those three are vetted first.
fn read_header(file: &mut impl Read, limit: u64) -> io::Result<NpyHeader> {
    let mut header = take(file, 12)?;
    let (start, length) = match *header.as_slice() {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, _, _] => (10, [a, b, 0, 0]),
        [0x93, b'N', b'U', b'M', b'P', b'Y', 2 | 3, _, a, b, c, d] => (12, [a, b, c, d]),
        [0x93, b'N', b'U', b'M', b'P', b'Y', version @ 4..=u8::MAX, ..] => {
            return Err(invalid(format!(".npy version {version} is newer than this release")));
        }
        [b'P', b'K', ..] => return Err(invalid("it is an archive; save one array with `np.save`")),
        _ => return Err(invalid("it is not a .npy file")),
    };
    let length = u32::from_le_bytes(length) as usize;
    if !(2..=HEADER_BYTES).contains(&length) {
        return Err(invalid(format!("its header claims to be {length} bytes long")));
    }
    header.extend(take(file, (start + length - 12) as u64)?);
    if header.len() < start + length {
        return Err(invalid("it is cut short, within its header"));
    }
    let text = String::from_utf8_lossy(&header[start..]);
    if text.matches(['(', '[', '{']).count() > 2 {
        return Err(invalid("it holds records, not plain numbers"));
    }
    let sizes = text.split_once(['(', '[']).map_or("", |(_, rest)| rest);
    let sizes = sizes.split([')', ']']).next().unwrap_or_default().split(',').map(str::trim);
    let mut elements = 1_u64;
    for size in sizes.filter(|size| !size.is_empty()) {
        let size: u64 = size.parse().map_err(|_| invalid("its shape is not a list of sizes"))?;
        elements = elements.checked_mul(size.max(1)).ok_or_else(|| too_large(limit))?;
    }
    NpyHeader::from_reader(header.as_slice()).map_err(|_| invalid("its header is damaged"))
}

fn element_type(descr: &npyz::DType) -> io::Result<(DType, Endianness)> {
    let unsupported = || {
        invalid(format!(
            "its element type {} is none of bool, int8, uint8, int16, uint16, int32, uint32, \
             int64, float16, float32 and float64; convert it with `astype`",
            descr.descr()
        ))
    };
    let npyz::DType::Plain(plain) = descr else { return Err(unsupported()) };
    let dtype = match (plain.type_char(), plain.size_field()) {
        (TypeChar::Bool, 1) => DType::Bool,
        (TypeChar::Int, 1) => DType::I8,
        (TypeChar::Uint, 1) => DType::U8,
        (TypeChar::Int, 2) => DType::I16,
        (TypeChar::Uint, 2) => DType::U16,
        (TypeChar::Int, 4) => DType::I32,
        (TypeChar::Uint, 4) => DType::U32,
        (TypeChar::Int, 8) => DType::I64,
        (TypeChar::Float, 2) => DType::F16,
        (TypeChar::Float, 4) => DType::F32,
        (TypeChar::Float, 8) => DType::F64,
        _ => return Err(unsupported()),
    };
    Ok((dtype, plain.endianness()))
}

/// Writes atomically. BF16, which NumPy lacks, is widened to F32.
#[cfg(feature = "runtime")]
pub(crate) fn write(path: &Path, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<()> {
    use npyz::WriterBuilder;

    let code = match dtype {
        DType::Bool => "|b1",
        DType::I8 => "|i1",
        DType::U8 => "|u1",
        DType::I16 => "<i2",
        DType::U16 => "<u2",
        DType::I32 => "<i4",
        DType::U32 => "<u4",
        DType::I64 => "<i8",
        DType::F16 => "<f2",
        DType::BF16 | DType::F32 => "<f4",
        DType::F64 => "<f8",
    };
    let shape: Vec<u64> = shape.iter().map(|&size| size as u64).collect();
    crate::files::write_without_syncing(path, |out| {
        npyz::WriteOptions::new_header_only()
            .dtype(npyz::DType::Plain(code.parse().map_err(io::Error::other)?))
            .shape(&shape)
            .writer(&mut *out)
            .write_header_only()?;
        if dtype == DType::BF16 {
            bytes.chunks_exact(2).try_for_each(|half| out.write_all(&[0, 0, half[0], half[1]]))
        } else {
            out.write_all(bytes)
        }
    })
}

#[cfg(all(test, feature = "runtime"))]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_reads_back_with_bf16_widened() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.npy");
        for dtype in DType::ALL.into_iter().filter(|&dtype| dtype != DType::BF16) {
            for shape in [&[][..], &[0], &[3], &[2, 3]] {
                let count = dtype.size() * shape.iter().product::<usize>();
                let bytes: Vec<u8> = (0..count).map(|at| u8::from(at % 3 == 0)).collect();
                write(&path, dtype, shape, &bytes).unwrap();
                let array = read_at_most(&path, 1000).unwrap();
                assert_eq!((array.dtype, &array.shape[..], array.bytes), (dtype, shape, bytes));
            }
        }
        write(&path, DType::BF16, &[1], &half::bf16::from_f32(-2.5).to_le_bytes()).unwrap();
        let array = read_at_most(&path, 1000).unwrap();
        assert_eq!((array.dtype, array.bytes), (DType::F32, (-2.5_f32).to_le_bytes().to_vec()));
    }
}
