//! Renders an agent's Markdown as wrapped lines.

use std::mem::take;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Modifier;

use super::{Ink, Line, Pen, accent, blank};
use crate::run::Text;

/// Deeper quotes and lists are drawn at this depth.
const MAX_DEPTH: usize = 8;

pub fn markdown(source: &str, width: usize) -> Vec<Line> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut page = Page { width, ..Page::default() };
    Parser::new_ext(source, options).for_each(|event| page.read(event));
    page.end_line();
    while page.rows.pop_if(|row| row.width() == 0).is_some() {}
    page.rows
}

#[derive(Default)]
struct Page {
    width: usize,
    rows: Vec<Line>,
    line: Line,
    pens: Vec<Pen>,
    /// What each open quote, item or code block puts before its next row, and before the rest.
    margins: Vec<(Line, Line)>,
    /// The next number of each open list; `None` for bullets.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    cells: Vec<Line>,
    table: Vec<Vec<Line>>,
}

impl Page {
    fn read(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(it) | Event::Html(it) | Event::InlineHtml(it) => {
                self.write(&it, self.pen().0)
            }
            Event::Code(code) => self.write(&code, Ink::Code),
            // Agents break lines on purpose, so a soft break is kept.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.write(&"─".repeat(self.width.min(24)), Ink::Border);
                self.end_block();
            }
            Event::TaskListMarker(true) => self.write("✓ ", Ink::Done),
            Event::TaskListMarker(false) => self.write("○ ", Ink::Dim),
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        let (mut ink, mut emphasis) = self.pen();
        match tag {
            Tag::Heading { .. } | Tag::TableHead => ink = Ink::Heading,
            Tag::Strong => emphasis |= Modifier::BOLD,
            Tag::Emphasis => emphasis |= Modifier::ITALIC,
            Tag::Strikethrough => emphasis |= Modifier::CROSSED_OUT,
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string());
                emphasis |= Modifier::UNDERLINED;
            }
            Tag::BlockQuote(_) => self.indent(Ink::Border.on("│ "), Ink::Border.on("│ ")),
            Tag::CodeBlock(_) => {
                self.indent(blank(2), blank(2));
                ink = Ink::Code;
            }
            Tag::List(start) => {
                self.end_line();
                self.lists.push(start);
            }
            Tag::Item => {
                let bullet = accent(match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => "• ".to_owned(),
                });
                self.indent(bullet.clone(), blank(bullet.width()));
            }
            _ => {}
        }
        self.pens.push((ink, emphasis));
    }

    fn close(&mut self, tag: TagEnd) {
        self.pens.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::Heading(_) => self.end_line(),
            TagEnd::Link | TagEnd::Image => {
                if let Some(url) = self.links.pop().filter(|url| !self.line.text().ends_with(url)) {
                    self.write(&format!(" ({url})"), Ink::Dim);
                }
            }
            TagEnd::Item => {
                self.end_line();
                self.margins.pop();
            }
            TagEnd::BlockQuote(_) | TagEnd::CodeBlock => {
                self.end_block();
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                if self.lists.is_empty() {
                    self.end_block();
                }
            }
            TagEnd::TableCell => self.cells.push(take(&mut self.line)),
            TagEnd::TableHead | TagEnd::TableRow => self.table.push(take(&mut self.cells)),
            TagEnd::Table => self.end_table(),
            _ => {}
        }
    }

    fn pen(&self) -> Pen {
        self.pens.last().copied().unwrap_or_default()
    }

    fn indent(&mut self, first: Line, rest: Line) {
        self.end_line();
        self.margins.push((first, rest));
    }

    fn write(&mut self, text: &str, ink: Ink) {
        // An entity such as `&#27;` becomes a control character only now.
        for part in Text::from(text).split_inclusive('\n') {
            self.line.push(part.trim_end_matches('\n'), (ink, self.pen().1));
            if part.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        if self.line.0.is_empty() {
            return;
        }
        let (mut first, mut rest) = (Line::default(), Line::default());
        for (next, later) in self.margins.iter_mut().take(MAX_DEPTH) {
            first = first + std::mem::replace(next, later.clone());
            rest = rest + later.clone();
        }
        self.rows.extend(take(&mut self.line).wrap(self.width, first, &rest));
    }

    fn end_block(&mut self) {
        self.end_line();
        if self.rows.last().is_some_and(|row| row.width() > 0) {
            self.rows.push(Line::default());
        }
    }

    /// Columns line up when the table fits. Otherwise each row wraps, and nothing is cut.
    fn end_table(&mut self) {
        let table = take(&mut self.table);
        let widest = |column| table.iter().filter_map(|row| row.get(column)).map(Line::width).max();
        let widths: Vec<usize> = (0..).map_while(widest).collect();
        let fits = widths.iter().map(|width| width + 3).sum::<usize>() <= self.width + 3;
        for row in table {
            let cells = row.into_iter().zip(&widths);
            let cells = cells.map(|(cell, &width)| if fits { cell.pad(width) } else { cell });
            self.line = cells.reduce(|a, b| a + Ink::Border.on(" │ ") + b).unwrap_or_default();
            self.end_line();
        }
        self.end_block();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(source: &str, width: usize) -> String {
        let rows = markdown(source, width);
        rows.iter().map(|row| format!("{}\n", row.text().trim_end())).collect()
    }

    #[test]
    fn renders_the_blocks_that_agents_write() {
        let source = "## Done\nFixed **two** bugs in `parse`, see [notes](a.md).\n\n\
            1. one that is long enough to wrap around\n   - nested\n2. two\n\n\
            > quoted\n\n```js\nlet a;\n\nlet b;\n```\n\n| in | out |\n|-|-|\n| 2500 | 2.5s |\n";
        insta::assert_snapshot!(render(source, 30), @r"
        Done
        Fixed two bugs in parse, see
        notes (a.md).

        1. one that is long enough to
           wrap around
           • nested
        2. two

        │ quoted

          let a;

          let b;

        in   │ out
        2500 │ 2.5s
        ");
    }

    #[test]
    fn entities_cannot_smuggle_an_escape() {
        assert_eq!(render("a&#27;b&#x202e;c", 30), "abc\n");
    }
}
