//! A module's disassembly, with each line tied to its instruction in the IR.

use std::collections::HashMap;

use maud::{Markup, html};
use spirhone_ir::{Id, Module, Reader, Table, Writer};
use spirhone_spirv::{Op, instructions};

use super::flow::Graph;
use super::page::{before_and_after, count};
use crate::Error;
use crate::format::{DisassembleOptions, disassemble};

/// A browser takes seconds to lay out more.
pub const MAX_LINES: usize = 30_000;

pub struct Listing {
    /// Starts the anchor of each line, and is unique in the page.
    prefix: String,
    lines: Vec<Line>,
    /// One more than the index of an instruction's line.
    line_of: Table<Id, u32>,
    is_renumbered: bool,
    pub graphs: Vec<Graph>,
}

struct Line {
    text: String,
    op: Option<Op>,
    id: Id,
    fate: Fate,
}

enum Fate {
    Unknown,
    /// The other listing has no such instruction.
    Alone,
    /// The anchor of the same instruction there.
    Twin(String),
}

impl Listing {
    /// Of a module as the optimizer reads it.
    pub fn read(prefix: String, words: &[u32]) -> Result<Self, Error> {
        let (mut reader, mut m) = (Reader::default(), Module::default());
        // The optimizer has taken this module, under whatever flags.
        reader.allow_like_types(true);
        reader.read(words, &mut m)?;
        if !Reader::renumbers(words) {
            return Self::new(prefix, words, &m, |id| Some(id.0));
        }
        Ok(Self { is_renumbered: true, ..Self::write(prefix, &m)? })
    }

    /// Of a module as the optimizer writes it.
    pub fn write(prefix: String, m: &Module) -> Result<Self, Error> {
        let (mut writer, mut words) = (Writer::default(), Vec::new());
        writer.write(m, &mut words)?;
        Self::new(prefix, &words, m, |id| writer.number(id))
    }

    /// `number` gives what an id of `m` is called in `words`.
    fn new(
        prefix: String,
        words: &[u32],
        m: &Module,
        number: impl Fn(Id) -> Option<u32>,
    ) -> Result<Self, Error> {
        let text = disassemble(words, DisassembleOptions { no_header: true, ..Default::default() })?;
        let (mut lines, mut defined_at) = (Vec::new(), HashMap::new());
        for (instruction, text) in instructions(words)?.zip(split_instructions(&text)) {
            let info = instruction.op().map(Op::info).filter(|info| info.has_result);
            let result = info.and_then(|info| instruction.operands.get(usize::from(info.has_type)));
            defined_at.extend(result.map(|&result| (result, lines.len())));
            lines.push(Line { text: text.into(), op: instruction.op(), id: Id::NONE, fate: Fate::Unknown });
        }
        let mut listing =
            Self { prefix, lines, line_of: Table::default(), is_renumbered: false, graphs: Vec::new() };
        for id in (1..m.id_bound() as u32).map(Id) {
            if let Some(&line) = number(id).and_then(|number| defined_at.get(&number)) {
                listing.tie(id, line);
            }
        }
        for &block in m.functions().flat_map(|func| &m[func].blocks) {
            let Some(start) = listing.line(m[block].label) else { continue };
            // What has no result is known by its place in the block.
            let mut nameless = m.insts(block).filter(|&id| !m.op(id).info().has_result).peekable();
            for line in start + 1..listing.lines.len() {
                let op = listing.lines[line].op;
                if matches!(op, Some(Op::Label | Op::FunctionEnd)) {
                    break;
                }
                if let Some(id) = nameless.next_if(|&id| Some(m.op(id)) == op) {
                    listing.tie(id, line);
                }
            }
        }
        listing.graphs = m.functions().filter_map(|func| Graph::of(m, func, &listing)).collect();
        Ok(listing)
    }

    fn tie(&mut self, id: Id, line: usize) {
        self.lines[line].id = id;
        self.line_of.set(id, line as u32 + 1);
    }

    pub fn line(&self, id: Id) -> Option<usize> {
        (self.line_of.get(id) as usize).checked_sub(1)
    }

    pub fn text(&self, line: usize) -> &str {
        self.lines[line].text.trim_start()
    }

    /// The `%name` that a line defines.
    pub fn result(&self, line: usize) -> &str {
        self.text(line).split(' ').next().unwrap_or_default()
    }

    fn anchor(&self, line: usize) -> String {
        format!("{}{line}", self.prefix)
    }

    /// A link to a line, if the page shows it.
    pub fn href(&self, line: usize) -> Option<String> {
        (line < MAX_LINES).then(|| format!("#{}", self.anchor(line)))
    }

    /// Finds the instructions that lasted, given the listing of what the same IR became.
    pub fn pair(&mut self, after: &mut Self) {
        self.find_twins(after);
        after.find_twins(self);
    }

    fn find_twins(&mut self, other: &Self) {
        for line in self.lines.iter_mut().take(MAX_LINES).filter(|line| line.id.is_some()) {
            let twin = other.line(line.id).filter(|&twin| other.lines[twin].op == line.op);
            line.fate = twin.map_or(Fate::Alone, |twin| Fate::Twin(other.anchor(twin)));
        }
    }

    fn render(&self, class_if_alone: &str) -> Markup {
        let first_function = self.lines.iter().position(|line| line.op == Some(Op::Function));
        html! {
            @if self.is_renumbered { p.dim { "The ids were sparse, and are renumbered here." } }
            .listing data-start=[first_function.map(|line| self.anchor(line))] {
                @for (index, line) in self.lines.iter().take(MAX_LINES).enumerate() {
                    @let class = matches!(line.fate, Fate::Alone).then_some(class_if_alone);
                    @let twin = if let Fate::Twin(twin) = &line.fate { Some(twin) } else { None };
                    div id=(self.anchor(index)) class=[class] data-twin=[twin] { (line.render()) }
                }
            }
            @if self.lines.len() > MAX_LINES {
                p.warning { "The first " (count(MAX_LINES)) " of " (count(self.lines.len())) " lines. See the rest with " code { "spirhone dis" } "." }
            }
        }
    }
}

impl Line {
    fn render(&self) -> Markup {
        let text = self.text.as_str();
        let start =
            if text.trim_start().starts_with('%') { text.find(" = ").map_or(0, |at| at + 3) } else { 0 };
        let opcode = self.op.map_or("", Op::name);
        match text[start..].split_once(opcode) {
            Some((indent, operands)) => html! { (text[..start]) (indent) b { (opcode) } (operands) },
            None => html! { (text) },
        }
    }
}

/// A string may have line breaks in it.
fn split_instructions(text: &str) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    text.split(move |c| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        c == '\n' && !is_quoted
    })
}

pub fn side_by_side(before: &Listing, after: &Listing) -> Markup {
    html! {
        p.dim { span.gone { "Removed" } " and " span.new { "new" } " instructions. Click any other to find it on the other side." }
        (before_and_after(before.render("gone"), after.render("new")))
    }
}
