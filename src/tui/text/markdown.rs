//! Renders an agent's Markdown as wrapped, themed lines.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;

use super::{Compose, Styled, pad, plain, styled, wrap};
use crate::run::Text;
use crate::tui::theme::Theme;

/// Deeper quotes and lists are drawn at this depth.
const MAX_DEPTH: usize = 8;

pub fn markdown(source: &str, width: usize, theme: &Theme) -> Vec<Styled> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut page = Page { width, ..Page::default() };
    for event in Parser::new_ext(source, options) {
        page.read(event, theme);
    }
    page.end_line();
    while page.rows.last().is_some_and(|row| row.width() == 0) {
        page.rows.pop();
    }
    page.rows
}

/// What a quote, a list item or a code block puts in front of its rows.
struct Margin {
    first: Option<Styled>,
    rest: Styled,
}

#[derive(Default)]
struct Page {
    width: usize,
    rows: Vec<Styled>,
    line: Styled,
    styles: Vec<Style>,
    margins: Vec<Margin>,
    /// The next number of each open list; `None` for bullets.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    table: Vec<Vec<Styled>>,
}

impl Page {
    fn read(&mut self, event: Event, theme: &Theme) {
        match event {
            Event::Start(tag) => self.open(tag, theme),
            Event::End(tag) => self.close(tag, theme),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.write(&text, Style::new());
            }
            Event::Code(code) => self.write(&code, theme.code),
            // Agents break lines on purpose, so a soft break is kept.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.write(&"─".repeat(self.width.min(24)), theme.border);
                self.end_block();
            }
            Event::TaskListMarker(true) => self.write("✓ ", theme.done),
            Event::TaskListMarker(false) => self.write("○ ", theme.dim),
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag, theme: &Theme) {
        let mut style = Style::new();
        match tag {
            Tag::Heading { .. } | Tag::TableHead => style = theme.heading,
            Tag::Strong => style = style.bold(),
            Tag::Emphasis => style = style.italic(),
            Tag::Strikethrough => style = style.crossed_out(),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string());
                style = style.underlined();
            }
            Tag::BlockQuote(_) => self.indent(None, styled("│ ", theme.border)),
            Tag::CodeBlock(_) => {
                self.indent(None, plain("  "));
                style = theme.code;
            }
            Tag::List(start) => {
                self.end_line();
                self.lists.push(start);
            }
            Tag::Item => {
                let bullet = match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => "• ".to_owned(),
                };
                let bullet = styled(bullet, theme.accent);
                let rest = plain(" ".repeat(bullet.width()));
                self.indent(Some(bullet), rest);
            }
            Tag::Table(_) => self.table = vec![Vec::new()],
            Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
        self.styles.push(self.style().patch(style));
    }

    fn close(&mut self, tag: TagEnd, theme: &Theme) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::Heading(_) => self.end_line(),
            TagEnd::Link | TagEnd::Image => {
                let url = self.links.pop().unwrap_or_default();
                if !self.line.to_string().ends_with(&url) {
                    self.write(&format!(" ({url})"), theme.dim);
                }
            }
            TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Item => {
                self.end_line();
                self.margins.pop();
                if tag != TagEnd::Item {
                    self.end_block();
                }
            }
            TagEnd::List(_) => {
                self.lists.pop();
                if self.lists.is_empty() {
                    self.end_block();
                }
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.line);
                if let Some(row) = self.table.last_mut() {
                    row.push(cell);
                }
            }
            TagEnd::Table => self.end_table(theme),
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn indent(&mut self, first: Option<Styled>, rest: Styled) {
        self.end_line();
        self.margins.push(Margin { first, rest });
    }

    fn write(&mut self, text: &str, style: Style) {
        // An entity such as `&#27;` becomes a control character only now.
        for part in Text::from(text).split_inclusive('\n') {
            let line = std::mem::take(&mut self.line);
            self.line = line.add(part.trim_end_matches('\n'), self.style().patch(style));
            if part.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        if self.line.spans.is_empty() {
            return;
        }
        let (mut first, mut rest) = (Styled::default(), Styled::default());
        for margin in self.margins.iter_mut().take(MAX_DEPTH) {
            first = first.then(margin.first.take().unwrap_or_else(|| margin.rest.clone()));
            rest = rest.then(margin.rest.clone());
        }
        self.rows.extend(wrap(std::mem::take(&mut self.line), self.width, &first, &rest));
    }

    fn end_block(&mut self) {
        self.end_line();
        if self.rows.last().is_some_and(|row| row.width() > 0) {
            self.rows.push(Styled::default());
        }
    }

    /// Columns line up when the table fits. Otherwise each row wraps, and nothing is cut.
    fn end_table(&mut self, theme: &Theme) {
        let table = std::mem::take(&mut self.table);
        let widest =
            |column| table.iter().filter_map(|row| row.get(column)).map(Styled::width).max();
        let widths: Vec<usize> = (0..).map_while(widest).collect();
        let fits = widths.iter().map(|width| width + 3).sum::<usize>() <= self.width + 3;
        for row in table {
            for (column, cell) in row.into_iter().enumerate() {
                let rule = if column == 0 { "" } else { " │ " };
                let cell = if fits { pad(cell, widths[column]) } else { cell };
                self.line = std::mem::take(&mut self.line).add(rule, theme.border).then(cell);
            }
            self.end_line();
        }
        self.end_block();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(source: &str, width: usize) -> String {
        let rows = markdown(source, width, &Theme::monochrome());
        rows.iter().map(|row| format!("{}\n", row.to_string().trim_end())).collect()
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
