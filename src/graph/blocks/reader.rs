//! Reads a term as any of the format's rows, with parameters filled in on the way.
//!
//! This is a serde `Deserializer`, so arithmetic works in every field that the rows have.

use serde::{
    Deserialize, Deserializer,
    de::{
        Error, IntoDeserializer, Visitor,
        value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};

use super::{
    fault::{Fault, Outcome},
    scope::Scope,
    term::{Form, Term},
};
use crate::{ops::Value, text::Span};

pub(super) fn read<T: Deserialize<'static>>(term: &Term, scope: &Scope) -> Outcome<T> {
    read_with_default(term, None, scope)
}

/// Reads a field that may be left out.
pub(super) fn optional<T: Deserialize<'static>>(
    record: &Term,
    name: &str,
    scope: &Scope,
) -> Outcome<Option<T>> {
    record.field(name).map(|term| read(term, scope)).transpose()
}

/// Reads a record as if it had the field `default`, where it has none of that name.
pub(super) fn read_with_default<T: Deserialize<'static>>(
    term: &Term,
    default: Option<(&str, &Term)>,
    scope: &Scope,
) -> Outcome<T> {
    let default = default.filter(|(name, _)| term.field(name).is_none());
    T::deserialize(Reader { term, scope, default }).map_err(|fault| fault.at(term.span))
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    term: &'a Term,
    scope: &'a Scope<'a>,
    default: Option<(&'a str, &'a Term)>,
}

impl<'a> Reader<'a> {
    fn child<'c>(self, term: &'c Term) -> Reader<'c>
    where
        'a: 'c,
    {
        Reader { term, scope: self.scope, default: None }
    }

    /// Runs `read`, and places any fault that has no nearer place.
    fn placed<T>(self, read: impl FnOnce(Self) -> Outcome<T>) -> Outcome<T> {
        read(self).map_err(|fault| fault.at(self.term.span))
    }

    fn parameter(self, name: &str) -> Outcome<Value> {
        self.scope.value(name).map_err(|fault| match crate::text::foreign_word(name) {
            Some(advice) => fault.help(advice),
            None => fault.help(format!("text needs quotes: `\"{name}\"`")),
        })
    }

    fn visit_items<'de, V: Visitor<'de>>(self, items: &[Term], visitor: V) -> Outcome<V::Value> {
        SeqDeserializer::new(items.iter().map(|item| self.child(item))).deserialize_any(visitor)
    }

    fn visit_value<'de, V: Visitor<'de>>(self, value: &Value, visitor: V) -> Outcome<V::Value> {
        match value {
            &Value::Bool(flag) => visitor.visit_bool(flag),
            // RON gives a number without a sign as unsigned, and some rows take no other.
            &Value::Int(number) if number >= 0 => visitor.visit_u64(number.unsigned_abs()),
            &Value::Int(number) => visitor.visit_i64(number),
            &Value::Float(number) => visitor.visit_f64(number),
            Value::Text(text) => visitor.visit_str(text),
            Value::List(items) => self.visit_items(&literals(items, self.term.span), visitor),
            Value::Record(_) => Err(Fault::new("a record cannot stand here")),
        }
    }

    fn visit_any<'de, V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        match &self.term.form {
            Form::Literal(value) => self.visit_value(value, visitor),
            Form::Template(text) => self.visit_value(&self.scope.evaluate(text)?, visitor),
            Form::Word(name) => self.visit_value(&self.parameter(name)?, visitor),
            Form::List(items) => self.visit_items(items, visitor),
            Form::Record(fields) => {
                let fields = fields.iter().map(|field| (field.name.as_str(), &field.value));
                let entries =
                    fields.chain(self.default).map(|(name, term)| (name, self.child(term)));
                MapDeserializer::new(entries).deserialize_any(visitor)
            }
            Form::Variant(name, _) => Err(Fault::new(format!("`{name}(..)` cannot stand here"))),
        }
    }

    fn visit_variant<'de, V: Visitor<'de>>(
        self,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        let value = match &self.term.form {
            Form::Variant(name, inner) => {
                let entry = MapDeserializer::new([(name.as_str(), self.child(inner))].into_iter());
                return visitor.visit_enum(MapAccessDeserializer::new(entry));
            }
            Form::Word(word) if variants.contains(&word.as_str()) || !self.scope.has(word) => {
                Value::Text(word.clone())
            }
            Form::Word(name) => self.parameter(name)?,
            Form::Template(text) => self.scope.evaluate(text)?,
            Form::Literal(_) | Form::List(_) | Form::Record(_) => {
                let fault = Fault::new("expected a name without quotes");
                return Err(fault.help(format!("write one of `{}`", variants.join("`, `"))));
            }
        };
        match value {
            Value::Text(name) => visitor.visit_enum(name.into_deserializer()),
            other => Err(Fault::unknown_variant(&other.to_string(), variants)),
        }
    }
}

fn literals(values: &[Value], span: Span) -> Vec<Term> {
    values.iter().map(|value| Term { span, form: Form::Literal(value.clone()) }).collect()
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.placed(|reader| reader.visit_any(visitor))
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.placed(|reader| match &reader.term.form {
            Form::Template(text) => visitor.visit_string(reader.scope.fill_in(text)?),
            _ => reader.visit_any(visitor),
        })
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        match &self.term.form {
            Form::Word(word) if word == "None" => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        self.term.check_fields(fields)?;
        self.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Outcome<V::Value> {
        self.placed(|reader| reader.visit_variant(variants, visitor))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map identifier ignored_any
    }
}

impl IntoDeserializer<'_, Fault> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
