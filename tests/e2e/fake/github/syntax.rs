//! Enough of GraphQL's grammar to read one operation without fragments or directives.

use regex::Regex;
use serde_json::{Map, Value};
use std::sync::LazyLock;

pub struct Operation {
    pub is_mutation: bool,
    pub fields: Vec<Field>,
}

pub struct Field {
    /// Its alias, or else its name.
    pub key: String,
    pub name: String,
    /// With variables filled in, and enum values as strings.
    pub arguments: Map<String, Value>,
    pub fields: Vec<Field>,
}

/// `None` for bad syntax, and for a variable that is undeclared, or required and missing.
pub fn parse(source: &str, variables: &Value) -> Option<Operation> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|[-$0-9A-Za-z_]+|[^ \t\r\n,]"#).unwrap());
    let tokens: Vec<_> = TOKEN
        .find_iter(source)
        .map(|token| token.as_str())
        .collect();
    let mut parser = Parser {
        tokens: &tokens,
        variables: Map::new(),
    };
    let is_mutation = parser.eat("mutation");
    if (is_mutation || parser.eat("query")) && !["(", "{"].contains(parser.tokens.first()?) {
        parser.next()?;
    }
    if parser.eat("(") {
        while !parser.eat(")") {
            parser.declare(variables)?;
        }
    }
    let fields = parser.selection()?;
    (parser.tokens.is_empty() && !fields.is_empty()).then_some(Operation {
        is_mutation,
        fields,
    })
}

struct Parser<'a> {
    tokens: &'a [&'a str],
    variables: Map<String, Value>,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.tokens.split_off_first().copied()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.tokens.first() == Some(&token) && self.next().is_some()
    }

    fn declare(&mut self, given: &Value) -> Option<()> {
        let name = self.next()?.strip_prefix('$')?;
        self.eat(":").then(|| self.next())??;
        let is_required = self.eat("!");
        let default = if self.eat("=") {
            self.value()?
        } else {
            Value::Null
        };
        let value = given.get(name).cloned().unwrap_or(default);
        (!is_required || !value.is_null()).then(|| drop(self.variables.insert(name.into(), value)))
    }

    fn selection(&mut self) -> Option<Vec<Field>> {
        let mut fields = Vec::new();
        if self.eat("{") {
            while !self.eat("}") {
                let key = self.next()?;
                let name = if self.eat(":") { self.next()? } else { key };
                let arguments = if self.eat("(") {
                    self.pairs(")")?
                } else {
                    Map::new()
                };
                fields.push(Field {
                    key: key.into(),
                    name: name.into(),
                    arguments,
                    fields: self.selection()?,
                });
            }
        }
        Some(fields)
    }

    fn pairs(&mut self, closing: &str) -> Option<Map<String, Value>> {
        let mut pairs = Map::new();
        while !self.eat(closing) {
            let name = self.next()?;
            pairs.insert(name.into(), self.eat(":").then(|| self.value())??);
        }
        Some(pairs)
    }

    fn value(&mut self) -> Option<Value> {
        match self.next()? {
            "{" => self.pairs("}").map(Value::Object),
            "[" => {
                let mut items = Vec::new();
                while !self.eat("]") {
                    items.push(self.value()?);
                }
                Some(items.into())
            }
            token if token.starts_with('$') => self.variables.get(&token[1..]).cloned(),
            token => Some(serde_json::from_str(token).unwrap_or_else(|_| token.into())),
        }
    }
}
