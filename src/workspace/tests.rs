use std::fs;
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use super::*;
use crate::run::{ChangeKind, Changes, FailureKind};

const COMMIT: &str = "git -c user.name=t -c user.email=t@localhost commit -q -m work";

fn sh(dir: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(dir).env_clear();
    let output = command.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Every path under `dir`, with its mode and its bytes or target.
fn contents(dir: &Path) -> Vec<(PathBuf, u32, Vec<u8>)> {
    use std::os::unix::fs::MetadataExt;
    let walk =
        ignore::WalkBuilder::new(dir).standard_filters(false).sort_by_file_path(Ord::cmp).build();
    let describe = |path: PathBuf| {
        let file = path.symlink_metadata().unwrap();
        let bytes = if file.is_dir() { Vec::new() } else { scan::read(&path, &file).unwrap() };
        (path, file.mode(), bytes)
    };
    walk.map(|entry| describe(entry.unwrap().into_path())).collect()
}

struct Project {
    scratch: TempDir,
    root: PathBuf,
    workspace: Arc<Workspace>,
}

impl Project {
    fn new(script: &str) -> Self {
        Self::inside("", script)
    }

    fn inside(subdirectory: &str, script: &str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("my prøject");
        fs::create_dir(&root).unwrap();
        sh(&root, script);
        let store = scratch.path().join("home/savepoints");
        let workspace = Workspace::open(&store, &root.join(subdirectory), &[".bashrc".into()]);
        Self { scratch, root, workspace: Arc::new(workspace.unwrap()) }
    }

    fn committed(script: &str) -> Self {
        Self::new(&format!("git init -q; {script}; git add -A; {COMMIT}"))
    }

    fn sh(&self, script: &str) -> String {
        sh(&self.root, script)
    }

    fn save(&self) -> SavePoint {
        self.workspace.save().unwrap().id
    }

    fn changes(&self, script: &str) -> Changes {
        let before = self.save();
        self.sh(script);
        self.workspace.store.changes(&before, &self.save(), Credit::All).unwrap()
    }

    fn changed(&self, script: &str) -> Vec<String> {
        self.changes(script).files.iter().map(|file| file.path.to_string()).collect()
    }

    fn trees(&self, setup: Option<&str>) -> Trees {
        let dir = self.scratch.path().join("home/worktrees");
        Trees::new(&dir, Arc::clone(&self.workspace), &[".env".into()], setup).unwrap()
    }
}

fn writer(files: &[&str]) -> Step {
    let files = files.iter().map(ToString::to_string).collect();
    Step { id: "write".into(), lane: crate::program::Lane::Build, files, ..Step::default() }
}

#[test]
fn saving_changes_nothing_but_the_store_and_only_once() {
    let project = Project::committed("echo a > a");
    project.sh("echo b > b; echo '*.tmp' > .gitignore; echo c > c.tmp");
    let before = contents(&project.root);
    let id = project.save();
    assert_eq!(contents(&project.root), before);
    let stored = contents(project.scratch.path());
    assert_eq!(project.save(), id);
    assert_eq!(contents(project.scratch.path()), stored);
}

#[test]
fn sees_a_rewrite_that_keeps_the_size_and_the_time() {
    let project = Project::new("echo 0 > a");
    let (path, mut last) = (project.root.join("a"), project.save());
    let time = path.metadata().unwrap().modified().unwrap();
    for digit in 1..10 {
        fs::write(&path, format!("{digit}\n")).unwrap();
        File::open(&path).unwrap().set_modified(time).unwrap();
        assert_ne!(std::mem::replace(&mut last, project.save()), last);
    }
}

#[test]
fn build_output_is_not_work_but_source_of_the_same_name_is() {
    let project = Project::committed("mkdir build; echo a > build/a; echo '*.log' > .gitignore");
    project.sh("echo a > kept.log; git add -f kept.log");
    let script = "mkdir -p target node_modules src/build; touch .bashrc run.log
        echo b | tee target/b node_modules/b src/build/b build/b kept.log";
    assert_eq!(project.changed(script), ["build/b", "kept.log", "src/build/b"]);
    assert_eq!(project.changed("echo real > .bashrc"), [".bashrc"]);
}

#[test]
fn ignored_and_large_files_are_noticed_but_never_copied() {
    let project = Project::new("printf '.env\\ncache/\\n' > .gitignore; mkdir cache");
    (0..5_001).for_each(|n| fs::write(project.root.join(format!("cache/{n}")), "").unwrap());
    project.workspace.watch(&writer(&["cache/wanted"]));
    let changes = project.changes(
        "echo hunter2 | tee .env cache/1 cache/wanted; dd if=/dev/null of=big bs=1 seek=17000000",
    );
    let unsaved: Vec<_> = changes.files.iter().map(|file| (&*file.path, file.unsaved)).collect();
    assert_eq!(unsaved, [(".env", true), ("big", true), ("cache/wanted", true)]);
    assert_eq!(changes.skipped.len(), 2, "{:?}", changes.skipped);
    let store = contents(&project.scratch.path().join("home"));
    assert!(
        store.iter().all(|(_, _, bytes)| !bytes.starts_with(b"hunter2") && bytes.len() < 1 << 20)
    );
}

#[test]
fn reading_ahead_follows_a_large_tree_as_it_changes() {
    let project = Project::new("");
    for n in 0..1_200 {
        let dir = project.root.join(format!("{}/{}", n / 100, n / 5));
        fs::create_dir_all(&dir).and_then(|()| fs::write(dir.join(n.to_string()), "")).unwrap();
    }
    project.save();
    let script =
        "mv 3/60 3/moved; rm -r 7; ln -s 8 7; echo x > 9/199/999; mkdir 0/new; touch 0/new/n";
    assert_eq!(project.changed(script).len(), 5 + 5 + 100 + 3);
    let afresh = Workspace::open(&project.workspace.store.dir, &project.root, &[]).unwrap();
    assert_eq!(afresh.save().unwrap().id, project.save());
}

#[test]
fn odd_names_and_endless_folders_are_survived() {
    let project = Project::new("");
    let changes = project.changes(&format!("touch 'a\nb'; mkdir -p {}", "d/".repeat(300)));
    assert_eq!((&*changes.files[0].path, changes.skipped.len()), ("a?b", 1));
}

#[test]
fn a_step_beside_another_gets_only_its_own_files_and_no_commit() {
    let project = Project::committed("printf '1\\n2\\n' > mine; echo 1 > theirs");
    let before = project.save();
    project.sh(&format!(
        "printf '1\\n3\\n4\\n' > mine; rm theirs; git add -A; {COMMIT}; git pack-refs --all"
    ));
    let changes =
        |credit| project.workspace.store.changes(&before, &project.save(), credit).unwrap();
    assert!(changes(Credit::All).committed);
    let own = ["mine".into()];
    let Changes { files, unattributed, committed, .. } = changes(Credit::Only(&own));
    assert_eq!((files.len(), files[0].added, files[0].removed, committed), (1, 2, 1, false));
    assert_eq!(unattributed[0].kind, ChangeKind::Deleted);
    assert!(!project.changes("git gc -q").committed);
}

#[test]
fn git_applies_the_diff() {
    let project = Project::committed("printf 'a\\nb' > 'a b'; echo gone > gone; echo x > tool");
    project.sh("seq 40 > long");
    let before = project.save();
    project.sh("seq 41 | sed '5d; 12s/$/!/; 20s/^/+/' > long");
    project.sh("printf 'a\\nc\\n' > 'a b'; rm gone; chmod +x tool; mkdir d; echo new > d/é");
    let after = project.save();
    let diff = SavePoints::at(&project.workspace.store.dir).diff(&before, &after, Credit::All);
    fs::write(project.scratch.path().join("work.diff"), diff.unwrap()).unwrap();
    project.sh("git apply --reverse ../work.diff");
    assert_eq!(project.save(), before);
}

#[test]
fn git_applies_the_diff_of_random_edits() {
    let (project, mut rng) = (Project::new("git init -q"), fastrand::Rng::with_seed(7));
    let mut save_with = |drop_one_in: u8| {
        for name in 0..200 {
            let kept = (0..name % 40).filter(|_| rng.u8(..drop_one_in) > 0);
            let text = kept.map(|line| (line % 9).to_string()).collect::<Vec<_>>().join("\n");
            let end = ["", "\n", "\r\n"][rng.usize(..3)];
            fs::write(project.root.join(name.to_string()), text + end).unwrap();
        }
        project.save()
    };
    let (before, after) = (save_with(9), save_with(20));
    let diff = project.workspace.store.diff(&before, &after, Credit::All).unwrap();
    fs::write(project.scratch.path().join("work.diff"), diff).unwrap();
    project.sh("git apply --reverse ../work.diff");
    assert_eq!(project.save(), before);
}

#[test]
fn a_restore_and_its_undo_are_exact() {
    let project =
        Project::committed("echo '* text=auto' > .gitattributes; printf 'a\\r\\n' > crlf");
    project.sh("echo u > untracked; echo t > tool; chmod 750 tool; ln -s crlf link
        ln -s nowhere dangling; mkdir -p empty was-dir/deep; chmod 700 empty
        echo d > was-dir/deep/d; echo f > was-file; printf '\\0\\377' > bin");
    let (first, target) = (contents(&project.root), project.save());
    project.sh("printf 'b\\n' > crlf; rm -r untracked link was-dir was-file bin; rmdir empty
        chmod 644 tool; ln -s .. was-dir; mkdir -p was-file new/dir
        echo n | tee was-file/n new/dir/n link; ln -sf tool dangling");
    let second = contents(&project.root);

    let preview = project.workspace.preview_restore(&target).unwrap();
    assert_eq!(contents(&project.root), second);
    let restore = project.workspace.restore(&target).unwrap();
    assert_eq!((contents(&project.root), &restore), (first, &preview));
    project.workspace.restore(&restore.present).unwrap();
    assert_eq!(contents(&project.root), second);
}

#[test]
fn a_restore_spares_what_it_has_no_copy_of() {
    let project = Project::new(
        "echo .env > .gitignore; echo old > .env; echo small > grows; echo f > spot
        mkdir node_modules; echo m > node_modules/m",
    );
    let target = project.save();
    project.sh("rm .gitignore spot; echo new > .env; dd if=/dev/null of=grows bs=1 seek=17000000
        mkdir -p spot/node_modules; echo m > spot/node_modules/m");
    let restore = project.workspace.restore(&target).unwrap();
    assert_eq!(
        project.sh("cat .gitignore .env node_modules/m spot/node_modules/m"),
        ".env\nnew\nm\nm\n"
    );
    assert_eq!(project.root.join("grows").metadata().unwrap().len(), 17_000_000);
    assert_eq!(restore.left.len(), 3, "{:?}", restore.left);
}

#[test]
fn a_damaged_store_is_mended_or_stops_a_restore_before_it_starts() {
    let project = Project::new("echo one > a; echo two > b");
    let target = project.save();
    project.sh("echo 111 > a; echo 222 > b");
    project.save();
    let damage = |content: &str| {
        fs::write(project.workspace.store.path(Hash::of(content.as_bytes())), "\0\0\0\0")
    };
    damage("111\n").unwrap();
    let present = project.workspace.restore(&target).unwrap().present;
    damage("222\n").unwrap();
    let error = project.workspace.restore(&present).unwrap_err();
    assert!(error.to_string().contains(&Hash::of(b"222\n").to_string()), "{error}");
    assert_eq!(project.sh("cat a b"), "one\ntwo\n");
}

#[test]
fn an_isolated_writer_starts_from_the_dirty_tree_and_its_tree_is_reused() {
    let project =
        Project::committed("echo 1 | tee a b; printf '.env\\nout/\\nnode_modules\\n' > .gitignore");
    project.sh("echo 2 > a; echo new > untracked; echo key > .env");
    let trees = project.trees(Some("mkdir node_modules"));
    let step = writer(&["a", "b", "out/data"]);
    let mut tree = trees.take(&"run".into(), &step).unwrap();
    sh(tree.path(), tree.setup().unwrap());
    tree.finish_setup().unwrap();
    assert_eq!(sh(tree.path(), "cat .env; git status --porcelain"), "key\n M a\n?? untracked\n");
    sh(tree.path(), "echo 3 >> a; rm b; mkdir out; echo d > out/data");
    tree.measure().unwrap();
    sh(tree.path(), "echo x > by-product");
    project.sh("echo mine > untracked");
    assert_eq!(trees.merge(&tree, &step).unwrap(), None);
    assert_eq!(project.sh("ls; cat a out/data untracked"), "a\nout\nuntracked\n2\n3\nd\nmine\n");
    trees.release(tree.path()).unwrap();

    let again = trees.take(&"run".into(), &step).unwrap();
    assert_eq!((again.path(), again.setup()), (tree.path(), None));
    assert_eq!(sh(again.path(), "ls; cat untracked"), "a\nnode_modules\nout\nuntracked\nmine\n");
    assert!(again.is_clean().unwrap());
}

#[test]
fn a_conflict_or_a_stray_file_merges_nothing() {
    let script =
        format!("git init -q; mkdir app; echo 1 | tee app/a app/b top; git add -A; {COMMIT}");
    let project = Project::inside("app", &script);
    let trees = project.trees(None);
    let refusal = |step: Step, work: &str, meanwhile: &str| {
        let tree = trees.take(&"run".into(), &step).unwrap();
        sh(tree.path(), work);
        project.sh(meanwhile);
        let before = project.sh("git diff");
        let failure = trees.merge(&tree, &step).unwrap().unwrap();
        assert_eq!(project.sh("git diff"), before);
        assert!(trees.at(tree.path()).is_ok());
        (failure.kind, failure.message.rsplit(": ").next().unwrap().to_owned())
    };
    assert_eq!(
        refusal(writer(&["a"]), "echo 2 | tee a ../top", ""),
        (FailureKind::Ownership, "top".into())
    );
    let conflict = refusal(writer(&[]), "echo 2 | tee a b", "echo mine > app/b");
    assert_eq!(conflict, (FailureKind::OwnershipConflict, "b".into()));
}

#[test]
fn a_failed_tree_keeps_its_commits_and_its_first_baseline() {
    let project = Project::committed("echo 1 > a");
    let tree = project.trees(None).take(&"run".into(), &writer(&[])).unwrap();
    sh(tree.path(), &format!("echo 2 > a; git add a; {COMMIT}; echo u > untracked"));
    let trees = project.trees(None);
    let retry = trees.at(tree.path()).unwrap();
    assert!(!retry.is_clean().unwrap());
    assert_ne!(trees.take(&"other".into(), &writer(&[])).unwrap().path(), retry.path());
    let changes = retry
        .workspace
        .store
        .changes(retry.base(), &retry.measure().unwrap().id, Credit::All)
        .unwrap();
    assert_eq!((changes.files.len(), changes.committed), (2, true));
}

#[test]
fn eight_trees_start_at_once_while_the_config_is_locked() {
    let project = Project::committed("echo 1 > a");
    project.sh("git remote add origin .; git fetch -q origin
        git checkout -qb work --track $(git branch -r | tail -1); touch .git/config.lock");
    let (trees, branches) = (project.trees(None), project.sh("git for-each-ref"));
    std::thread::scope(|scope| {
        for name in ["1", "2", "3", "4", "5", "6", "7", "8"] {
            let trees = &trees;
            scope.spawn(move || {
                let tree = trees.take(&"run".into(), &writer(&[])).unwrap();
                sh(tree.path(), &format!("mkdir -p new; cp a new/{name}"));
                assert_eq!(trees.merge(&tree, &writer(&[])).unwrap(), None);
            });
        }
    });
    assert_eq!(
        (project.sh("cat new/*"), project.sh("git for-each-ref")),
        ("1\n".repeat(8), branches)
    );
}

#[test]
fn a_branch_gets_each_steps_own_files_and_the_checkout_nothing() {
    let project = Project::committed("echo 1 | tee a gone; echo .env > .gitignore");
    project.sh("echo dirty > a");
    assert!(
        branch::check(&project.root, "a..b").is_err()
            && branch::check(&project.root, "fix").unwrap()
    );
    let dir = project.scratch.path().join("home/worktrees/run");
    let workdir = branch::create(&project.root, "fix", &dir, &[]).unwrap();
    assert!(
        branch::check(&project.root, "fix").unwrap_err().to_string().contains("already exists")
    );

    let workspace = Workspace::open(&project.workspace.store.dir, &workdir, &[]).unwrap();
    let before = workspace.save().unwrap().id;
    sh(&workdir, "echo 2 >> a; git rm -q gone; echo x | tee '[new] é' .env");
    let files =
        workspace.store.changes(&before, &workspace.save().unwrap().id, Credit::All).unwrap().files;
    sh(&workdir, "echo x > theirs; git add theirs");
    let committer = Committer::open(&workdir, "fix").unwrap();
    assert!(committer.commit(&files, "Fix it").unwrap().is_some());
    assert_eq!(committer.commit(&files, "Again").unwrap(), None);
    assert_eq!(
        project.sh("git ls-tree -z --name-only fix; git show fix:a; cat a"),
        ".gitignore\0[new] é\0a\x001\n2\ndirty\n"
    );

    let state = |script| {
        sh(&workdir, script);
        prune::worktrees(dir.parent().unwrap())[0].state
    };
    assert_eq!(state("git rm -qf theirs"), prune::State::Unmerged, "only it has the step's .env");
    assert_eq!(state("rm .env"), prune::State::Committed);
}
