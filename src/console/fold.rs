//! Folds long lines between words, where the terminal would cut them anywhere.

use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

/// Between two columns.
const GAP: &str = "  ";

/// A word that is wider than the line stays whole, so that a path or a URL can be copied.
pub fn options<'a>(width: usize) -> Options<'a> {
    Options::new(width).break_words(false).word_splitter(WordSplitter::NoHyphenation)
}

/// Folds a row of columns, under its last column if that leaves room. Other text is left to the
/// terminal, from which it is copied as one line.
pub fn row(line: &str, width: usize) -> String {
    let text = line.trim();
    let Some((_, last)) = text.rsplit_once(GAP).filter(|_| !line.contains('\t')) else { return line.into() };
    if display_width(line) <= width {
        return line.into();
    }
    let column = display_width(line.trim_end()) - display_width(last);
    let margin = line.len() - line.trim_start_matches(' ').len();
    let indent = if column <= width / 2 { column } else { (margin + 2 * GAP.len()).min(width / 2) };
    textwrap::fill(line, options(width).subsequent_indent(&" ".repeat(indent)))
}
