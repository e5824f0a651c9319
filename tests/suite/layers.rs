//! Imports point one way, as docs/architecture.md lists them.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

#[test]
fn no_module_imports_from_a_layer_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut layers = HashMap::new();
    for row in include_str!("../../docs/architecture.md").lines() {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        if let Some(layer) = cells.get(1).and_then(|cell| cell.parse::<u8>().ok()) {
            layers.extend(cells[2].split(", ").map(|module| (module.trim_matches('`'), layer)));
        }
    }
    let import = regex::Regex::new(r"crate::(\w+)").unwrap();
    let mut upward = Vec::new();
    for (module, layer) in &layers {
        let files = ignore::Walk::new(root.join("src").join(module))
            .map(|entry| entry.unwrap().into_path());
        for file in files.filter(|file| file.extension().is_some_and(|it| it == "rs")) {
            let source = fs::read_to_string(&file).unwrap();
            let above = import.captures_iter(&source).filter(|found| layers[&found[1]] > *layer);
            upward.extend(above.map(|found| format!("{} imports {}", file.display(), &found[1])));
        }
    }
    assert_eq!(upward, Vec::<String>::new());
    assert_eq!(layers.len(), include_str!("../../src/lib.rs").matches("pub mod").count());
}
