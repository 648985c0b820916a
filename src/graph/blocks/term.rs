//! A file as a tree of values, before its parameters are known.

use foldhash::HashSet;

use super::fault::{Fault, Outcome};
use crate::{
    ops::Value,
    text::{self, Span},
};

/// What a value counts for in the limit on text, beside its letters.
const VALUE_BYTES: u64 = 16;

pub(super) struct Term {
    pub span: Span,
    pub form: Form,
}

pub(super) enum Form {
    /// `4`, `true`, or text without braces.
    Literal(Value),
    /// `"layer{i}"` or `"{2 * width}"`.
    Template(String),
    /// A parameter's name, or a bare word such as `Gpu`.
    Word(String),
    List(Vec<Term>),
    Record(Vec<Field>),
    /// `I32(4)`.
    Variant(String, Box<Term>),
}

pub(super) struct Field {
    pub name: String,
    /// Of the name.
    pub span: Span,
    pub value: Term,
}

/// Reads the text of file number `file`, which is known to be a RON record.
pub(super) fn parse(text: &str, file: usize) -> Outcome<Term> {
    let parser = Parser { text, file };
    // Errors in the whole record should show its first line, and not a comment above it.
    let start = ron::Deserializer::from_str(text).map_or(text, |parser| parser.remainder());
    let name = start.trim_start_matches(is_in_word);
    let form =
        if is_empty_record(name) { Form::Record(Vec::new()) } else { parser.compound(start)? };
    Ok(Term { span: parser.span(start), form })
}

pub(super) fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn is_empty_record(text: &str) -> bool {
    text.starts_with("()")
}

struct Parser<'a> {
    text: &'a str,
    file: usize,
}

impl Parser<'_> {
    fn span(&self, part: &str) -> Span {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        Span { file: self.file, start, end: start + part.len() }
    }

    fn term(&self, part: &str) -> Outcome<Term> {
        let span = self.span(part);
        Ok(Term { span, form: self.form(part).map_err(|fault| fault.at(span))? })
    }

    fn form(&self, part: &str) -> Outcome<Form> {
        let is_named = !part.starts_with(|first: char| first.is_ascii_digit());
        let rest = if is_named { part.trim_start_matches(is_in_word) } else { part };
        let (word, rest) = (&part[..part.len() - rest.len()], rest.trim_start());
        let rest = if rest.starts_with('/') { text::without_comments_before(rest) } else { rest };
        if rest.is_empty() && !matches!(word, "true" | "false" | "inf" | "NaN") {
            return Ok(Form::Word(word.to_owned()));
        }
        if is_empty_record(rest) {
            return Ok(Form::Record(Vec::new()));
        }
        if !rest.starts_with(['(', '[', '{']) {
            return literal(part);
        }
        Ok(match self.compound(rest)? {
            Form::List(mut items) if !word.is_empty() && items.len() == 1 => match word {
                "Some" => items.remove(0).form,
                _ => Form::Variant(word.to_owned(), Box::new(items.remove(0))),
            },
            form => form,
        })
    }

    fn compound(&self, part: &str) -> Outcome<Form> {
        let parts = text::parts(part).ok_or_else(|| {
            Fault::new("a field's name must be text")
                .help("a record is written in parentheses, as in `(scalar: 0.5)`")
        })?;
        let (mut items, mut fields, mut names) = (Vec::new(), Vec::new(), HashSet::default());
        for (name, value) in &parts {
            let value = self.term(value)?;
            let Some(name) = name else {
                items.push(value);
                continue;
            };
            // A name with escapes is no slice of the file.
            let is_slice = self.text.as_bytes().as_ptr_range().contains(&name.as_ptr());
            let span = if is_slice { self.span(name) } else { value.span };
            if !names.insert(&**name) {
                return Err(Fault::new(format!("`{name}` is given twice")).at(span));
            }
            fields.push(Field { name: name.to_string(), span, value });
        }
        let is_list = part.starts_with('[') || !items.is_empty();
        Ok(if is_list { Form::List(items) } else { Form::Record(fields) })
    }
}

fn literal(part: &str) -> Outcome<Form> {
    // A `Value` is finite, but a kernel's argument need not be.
    let value = ron::from_str(part).or_else(|_| ron::from_str(part).map(Value::Float));
    match value {
        Ok(Value::Text(text)) if text.contains(['{', '}']) => Ok(Form::Template(text)),
        Ok(value) => Ok(Form::Literal(value)),
        Err(_) => Err(Fault::new("expected a number, a name, or text in double quotes")),
    }
}

/// What a parameter's value counts for in the limit on text.
pub(super) fn bytes_of(value: &Value) -> u64 {
    let inside = match value {
        Value::Bool(_) | Value::Int(_) | Value::Float(_) => 0,
        Value::Text(text) => text.len() as u64,
        Value::List(items) => items.iter().map(bytes_of).sum(),
        Value::Record(fields) => fields.values().map(bytes_of).sum(),
    };
    VALUE_BYTES + inside
}

impl Term {
    /// What it counts for in the limit on text.
    pub fn bytes(&self) -> u64 {
        let inside = match &self.form {
            Form::Literal(value) => return bytes_of(value),
            Form::Template(text) | Form::Word(text) => text.len() as u64,
            Form::List(items) => items.iter().map(Self::bytes).sum(),
            Form::Record(fields) => {
                fields.iter().map(|field| field.name.len() as u64 + field.value.bytes()).sum()
            }
            Form::Variant(_, inner) => inner.bytes(),
        };
        VALUE_BYTES + inside
    }

    pub fn fields(&self) -> Outcome<&[Field]> {
        match &self.form {
            Form::Record(fields) => Ok(fields),
            _ => Err(Fault::new("expected a record")
                .help("write it as `(name: value, ..)`")
                .at(self.span)),
        }
    }

    /// Fails unless it is a record, with no fields but those `known`.
    pub fn check_fields(&self, known: &[&str]) -> Outcome<()> {
        match self.fields()?.iter().find(|field| !known.contains(&field.name.as_str())) {
            Some(Field { name, span, .. }) => {
                let fault = Fault::new(format!("unknown field `{name}`"));
                Err(fault.help(text::choices(name, known)).at(*span))
            }
            None => Ok(()),
        }
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        let Form::Record(fields) = &self.form else { return None };
        fields.iter().find(|field| field.name == name).map(|field| &field.value)
    }

    pub fn required(&self, name: &str) -> Outcome<&Self> {
        self.field(name).ok_or_else(|| Fault::new(format!("missing field `{name}`")).at(self.span))
    }

    /// The span of a field's value, or of the whole record if it is left out.
    pub fn span_of(&self, name: &str) -> Span {
        self.field(name).unwrap_or(self).span
    }

    /// The items of a field that is a list, or is left out.
    pub fn list(&self, name: &str) -> Outcome<&[Self]> {
        match self.field(name) {
            None => Ok(&[]),
            Some(Self { form: Form::List(items), .. }) => Ok(items),
            Some(other) => {
                let fault = Fault::new("expected a list");
                Err(fault.help("a list is written with `[` and `]`").at(other.span))
            }
        }
    }

    /// The fields of a field that is a record, or is left out.
    pub fn record(&self, name: &str) -> Outcome<&[Field]> {
        self.field(name).map_or(Ok(&[]), Self::fields)
    }

    /// Text that is needed before any parameter is known.
    pub fn fixed_text(&self) -> Outcome<&str> {
        match &self.form {
            Form::Literal(Value::Text(text)) => Ok(text),
            _ => {
                Err(Fault::new("expected text in double quotes, without parameters").at(self.span))
            }
        }
    }
}
