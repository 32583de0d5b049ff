//! The manual agrees with the code. `GCLAB_UPDATE_DOCS=1` rewrites the table in `docs/options.md`.

use std::{env, fs};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/options.md");
const HEADING: &str = "| Option | Policies | Default | Range | Meaning |\n|---|---|---|---|---|\n";

#[test]
fn the_table_of_options_is_current() {
    let registry = gclab::builtin().build();
    let hotspots =
        registry.policies().iter().map(|policy| &policy.spec).filter(|spec| !spec.selection_flags().is_empty());
    let names: Vec<_> = hotspots.map(|spec| spec.name).collect();
    let mut rows = std::collections::BTreeMap::<Vec<String>, Vec<&str>>::new();
    for &name in &names {
        let mut out = Vec::new();
        assert_eq!(gclab::execute(&registry, ["list", name], &mut out), 0);
        for line in String::from_utf8(out).unwrap().lines().skip_while(|line| !line.starts_with("OPTION")).skip(1) {
            let cells = line.split("  ").map(str::trim).filter(|cell| !cell.is_empty());
            rows.entry(cells.map(String::from).collect()).or_default().push(name);
        }
    }
    let row = |(cells, owners): (&Vec<String>, &Vec<&str>)| {
        let owners = if *owners == names { "all".into() } else { owners.join(", ") };
        format!("| `{}` | {owners} | {} |\n", cells[0], cells[1..].join(" | "))
    };
    let page = fs::read_to_string(PAGE).unwrap();
    let (prose, _) = page.split_once(HEADING).expect("the page ends with the table");
    let current = format!("{prose}{HEADING}{}", rows.iter().map(row).collect::<String>());
    if env::var_os("GCLAB_UPDATE_DOCS").is_some() {
        fs::write(PAGE, current).unwrap();
    } else {
        assert!(page == current, "docs/options.md is out of date; run this test with GCLAB_UPDATE_DOCS=1");
    }
}

#[test]
fn the_tutorial_quotes_its_crate() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let files = fs::read_dir(format!("{root}/tutorial/src")).unwrap();
    let source: String = files.map(|file| squeezed(&fs::read_to_string(file.unwrap().path()).unwrap())).collect();
    for page in ["tutorial", "extending"] {
        let text = fs::read_to_string(format!("{root}/docs/{page}.md")).unwrap();
        let blocks: Vec<_> = text.split("```rust").skip(1).filter_map(|rest| rest.split("```").next()).collect();
        assert!(!blocks.is_empty());
        blocks.iter().for_each(|block| assert!(source.contains(&squeezed(block)), "{page}.md misquotes: {block}"));
    }
}
