//! The requirements that a goal's own words state.

use super::Requirement;

/// One requirement for each numbered item (`1.` or `1)`), or else one for the whole goal.
///
/// Items count up from 1, each at the start of a line; a goal on one line needs two or more.
pub fn goal_requirements(goal: &str) -> Vec<Requirement> {
    let goal = goal.replace("\r\n", "\n");
    let goal = goal.trim();
    let inline = !goal.contains('\n');
    let mut marks = Vec::new();
    let mut from = 0;
    while let Some((start, end)) = find_mark(goal, from, marks.len() + 1, inline) {
        marks.push((start, end));
        from = end;
    }
    let is_list = marks.len() > 1 || marks.first().is_some_and(|mark| !inline || mark.0 == 0);
    let ends = marks.iter().skip(1).map(|mark| mark.0).chain([goal.len()]);
    let items = marks.iter().zip(ends).map(|(mark, end)| goal[mark.1..end].trim());
    let texts = if is_list { items.collect() } else { vec![goal] };
    let numbered = texts.into_iter().zip(1..).map(|(text, number)| Requirement {
        id: format!("requirement-{number}").into(),
        text: text.to_owned(),
        mandatory: true,
    });
    numbered.collect()
}

/// Where the mark of item `number` starts and ends.
fn find_mark(goal: &str, from: usize, number: usize, inline: bool) -> Option<(usize, usize)> {
    let digits = number.to_string();
    goal[from..].match_indices(&digits).find_map(|(offset, _)| {
        let (start, end) = (from + offset, from + offset + digits.len() + 1);
        let before = goal[..start].trim_end_matches([' ', '\t']);
        let opens = before.is_empty() || before.ends_with('\n') || (inline && before.len() < start);
        let after = goal[end - 1..].strip_prefix(['.', ')'])?;
        (opens && after.starts_with([' ', '\t'])).then_some((start, end))
    })
}
