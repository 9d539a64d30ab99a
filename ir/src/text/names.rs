//! Chooses the names that a listing uses: the user's own, made legal and unique.

use rustc_hash::FxHashMap;

use super::tokens::is_name_char;
use crate::{Func, Global, IdMap, Program, Value};

/// One namespace. It maps each name in use to the last suffix that was tried after it.
#[derive(Default)]
struct Taken(FxHashMap<String, u32>);

impl Taken {
    fn claim(&mut self, wanted: String) -> String {
        let mut name = wanted.clone();
        while self.0.contains_key(&name) {
            let suffix = self.0.entry(wanted.clone()).or_default();
            *suffix += 1;
            name = format!("{wanted}_{suffix}");
        }
        self.0.insert(name.clone(), 0);
        name
    }
}

fn legal(name: &str) -> String {
    let name: String = name.chars().map(|c| if is_name_char(c) { c } else { '_' }).collect();
    if name.is_empty() { "_".to_owned() } else { name }
}

/// A name with no sigil before it must not look like a number.
fn legal_word(name: &str) -> String {
    let prefix = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    legal(&format!("{prefix}{name}"))
}

#[derive(Default)]
pub(super) struct Names {
    globals: IdMap<Global, String>,
    fields: IdMap<Global, Vec<String>>,
    funcs: IdMap<Func, String>,
    values: IdMap<Value, String>,
}

impl Names {
    pub fn new(program: &Program) -> Self {
        let mut names = Self::default();
        let (mut globals, mut funcs) = (Taken::default(), Taken::default());
        for (global, data) in program.globals.iter() {
            names.globals[global] = globals.claim(legal(&data.name));
            let mut taken = Taken::default();
            names.fields[global] = match data.memory().map_or(&[][..], |memory| &memory.fields) {
                [only] if only.name.is_empty() && only.offset == 0 && only.points_to.is_none() => {
                    vec![String::new()]
                }
                fields => {
                    let path = |name: &str| name.split('.').map(legal_word).collect::<Vec<_>>().join(".");
                    fields.iter().map(|field| taken.claim(path(&field.name))).collect()
                }
            };
        }
        for (func, data) in program.funcs.iter() {
            names.funcs[func] = funcs.claim(legal_word(&data.name));
            names.name_values(program, func);
        }
        names
    }

    fn name_values(&mut self, program: &Program, func: Func) {
        let body = program[func].body;
        let mut values = program[body].params.clone();
        for inst in program.walk(body) {
            values.extend(&program[inst].results);
            values.extend(program[inst].regions.iter().flat_map(|&region| &program[region].params));
        }
        // Oldest first, so that a pass's new values do not take the names of those that it kept.
        values.sort_unstable();
        let mut taken = Taken::default();
        for &value in &values {
            if let Some(name) = &program[value].name {
                self.values[value] = taken.claim(legal(name));
            }
        }
        let free = (0u32..).map(|number| number.to_string()).filter(|name| !taken.0.contains_key(name));
        for (&value, name) in values.iter().filter(|&&value| program[value].name.is_none()).zip(free) {
            self.values[value] = name;
        }
    }

    pub fn global(&self, global: Global) -> &str {
        &self.globals[global]
    }

    /// In the order of the fields. A block's only field may have no name.
    pub fn fields(&self, global: Global) -> &[String] {
        &self.fields[global]
    }

    pub fn func(&self, func: Func) -> &str {
        &self.funcs[func]
    }

    pub fn value(&self, value: Value) -> &str {
        &self.values[value]
    }
}
