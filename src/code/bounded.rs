//! A syntax tree that ast-grep cannot walk for ever. Rules may call each other and look in every
//! direction, and ast-grep has no way to stop one. So once the time or the stack is used up, this
//! tree has no more nodes to give, the match ends, and its result is thrown away.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant};

use ast_grep_core::source::{Edit, SgNode};
use ast_grep_core::tree_sitter::StrDoc;
use ast_grep_core::{Doc, Position};

use super::Language;
use crate::caller::Caller;

/// For one file.
const MAX_TIME: Duration = Duration::from_secs(10);
/// Half of what a thread has.
const MAX_STACK_BYTES: usize = 1 << 20;
const STEPS_BETWEEN_LOOKS: u32 = 1024;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Stopped {
    #[error("the rule takes more than {} s; narrow its stopBy, or leave that file out", MAX_TIME.as_secs())]
    TooSlow,
    #[error("the rule goes too deep; see that its utils and rewriters do not lead back to the same node")]
    TooDeep,
    #[error("it was cancelled")]
    Cancelled,
}

#[derive(Clone)]
pub struct Bounded {
    inner: StrDoc<Language>,
    caller: Caller,
    started: Instant,
    stack_start: usize,
    steps: Cell<u32>,
    stopped: Cell<Option<Stopped>>,
}

#[inline(never)]
fn stack_position() -> usize {
    let mark = 0u8;
    std::ptr::from_ref(std::hint::black_box(&mark)).addr()
}

impl Bounded {
    /// It must be searched on the thread that made it.
    pub fn new(inner: StrDoc<Language>, caller: &Caller) -> Self {
        Self {
            inner,
            caller: caller.clone(),
            started: Instant::now(),
            stack_start: stack_position(),
            steps: Cell::default(),
            stopped: Cell::default(),
        }
    }

    /// An error if what was found cannot be trusted.
    pub fn outcome(&self) -> Result<(), Stopped> {
        self.stopped.get().map_or(Ok(()), Err)
    }

    fn goes_on(&self) -> bool {
        let steps = self.steps.replace(self.steps.get().wrapping_add(1));
        let looks = steps.is_multiple_of(STEPS_BETWEEN_LOOKS);
        self.stopped.update(|earlier| match earlier {
            None if self.stack_start.abs_diff(stack_position()) > MAX_STACK_BYTES => Some(Stopped::TooDeep),
            None if looks && self.started.elapsed() > MAX_TIME => Some(Stopped::TooSlow),
            None if looks && self.caller.has_ended() => Some(Stopped::Cancelled),
            earlier => earlier,
        });
        self.stopped.get().is_none()
    }
}

impl Doc for Bounded {
    type Source = String;
    type Lang = Language;
    type Node<'r> = Node<'r>;

    fn get_lang(&self) -> &Language {
        self.inner.get_lang()
    }

    fn get_source(&self) -> &String {
        self.inner.get_source()
    }

    fn do_edit(&mut self, edit: &Edit<String>) -> Result<(), String> {
        self.inner.do_edit(edit)
    }

    fn root_node(&self) -> Node<'_> {
        Node(self.inner.root_node(), self)
    }

    fn get_node_text<'a>(&'a self, node: &Node<'a>) -> Cow<'a, str> {
        self.inner.get_node_text(&node.0)
    }
}

#[derive(Clone)]
pub struct Node<'r>(tree_sitter::Node<'r>, &'r Bounded);

impl<'r> Node<'r> {
    fn step(&self, to: Option<tree_sitter::Node<'r>>) -> Option<Self> {
        to.filter(|_| self.1.goes_on()).map(|node| Self(node, self.1))
    }

    fn steps(&self, to: impl Iterator<Item = tree_sitter::Node<'r>>) -> impl Iterator<Item = Self> {
        to.map_while(|node| self.step(Some(node)))
    }
}

/// Hands methods on to tree-sitter's node, through `step`, through `steps` or as they are.
macro_rules! forward {
    ($through:ident: $name:ident($($argument:ident: $type:ty)?) -> $output:ty) => {
        fn $name(&self $(, $argument: $type)?) -> $output {
            self.$through(SgNode::$name(&self.0 $(, $argument)?))
        }
    };
    ($name:ident() -> $output:ty) => {
        fn $name(&self) -> $output {
            SgNode::$name(&self.0)
        }
    };
}

impl<'r> SgNode<'r> for Node<'r> {
    fn children(&self) -> impl ExactSizeIterator<Item = Self> {
        let count = if self.1.goes_on() { usize::MAX } else { 0 };
        SgNode::children(&self.0).take(count).map(|node| Self(node, self.1))
    }

    fn ancestors(&self, root: Self) -> impl Iterator<Item = Self> {
        self.steps(SgNode::ancestors(&self.0, root.0))
    }

    forward!(step: parent() -> Option<Self>);
    forward!(step: child(place: usize) -> Option<Self>);
    forward!(step: next() -> Option<Self>);
    forward!(step: prev() -> Option<Self>);
    forward!(step: field(name: &str) -> Option<Self>);
    forward!(step: child_by_field_id(id: u16) -> Option<Self>);
    forward!(steps: dfs() -> impl Iterator<Item = Self>);
    forward!(steps: next_all() -> impl Iterator<Item = Self>);
    forward!(steps: prev_all() -> impl Iterator<Item = Self>);
    forward!(steps: field_children(id: Option<u16>) -> impl Iterator<Item = Self>);
    forward!(kind() -> Cow<'_, str>);
    forward!(kind_id() -> u16);
    forward!(node_id() -> usize);
    forward!(range() -> Range<usize>);
    forward!(start_pos() -> Position);
    forward!(end_pos() -> Position);
    forward!(is_named() -> bool);
    forward!(is_named_leaf() -> bool);
    forward!(is_leaf() -> bool);
    forward!(is_missing() -> bool);
    forward!(is_error() -> bool);
    forward!(is_extra() -> bool);
}
