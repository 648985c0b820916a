use std::fs;

use tempfile::TempDir;

use super::*;

/// Each row as `path=label`, or the error, for a list beside the files `present`.
fn rows(text: impl AsRef<[u8]>, present: &[&str]) -> Result<Vec<String>, String> {
    let folder = TempDir::new().unwrap();
    for name in present {
        fs::write(folder.path().join(name), "").unwrap();
    }
    let file = folder.path().join("list.csv");
    fs::write(&file, text).unwrap();
    let list =
        read_text(&file).and_then(|it| List::parse(&file, &it)).map_err(|it| it.to_string())?;
    let row = |row| format!("{}={}", list.paths.get(row).display(), list.labels[row]);
    Ok((0..list.labels.len()).map(row).collect())
}

#[test]
fn every_way_to_save_a_table_gives_the_same_rows() {
    let table =
        [("a/x.jpg", 3), ("my cat.png", 0), ("one, two;\tthree.jpg", 12), ("é \"q\".jpg", -1)];
    let expected: Vec<_> = table.iter().map(|(path, label)| format!("{path}={label}")).collect();
    for seed in 0..600 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let separator = rng.choice([",", ";", "\t", " ", ", ", "   ", " ; "]).unwrap();
        let newline = rng.choice(["\n", "\r\n", "\r"]).unwrap();
        let (quotes_paths, quotes_labels, trailing) = (rng.bool(), rng.bool(), rng.usize(..3));
        let quoted = |text: &str, is_quoted| match is_quoted {
            true => format!("\"{}\"", text.replace('"', "\"\"")),
            false => text.to_owned(),
        };
        let line = |path: &str, label: &str| {
            let (path, label) = (quoted(path, quotes_paths), quoted(label, quotes_labels));
            format!("{path}{separator}{label}{}", separator.repeat(trailing))
        };
        let mut lines = Vec::from_iter(rng.bool().then(|| line("File name", "Label")));
        for (path, label) in table {
            lines.extend(
                rng.choice([None, None, Some(""), Some(separator)]).unwrap().map(Into::into),
            );
            lines.push(line(path, &label.to_string()));
        }
        let text = lines.join(newline) + &newline.repeat(rng.usize(..3));
        let marked = format!("\u{feff}{text}");
        let bytes = match rng.u8(..4) {
            0 => text.clone().into_bytes(),
            1 => marked.into_bytes(),
            2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        assert_eq!(rows(bytes, &[table[2].0]).as_ref(), Ok(&expected), "seed {seed}: {text:?}");
    }
}

#[test]
fn what_tools_add_is_understood() {
    for text in [
        ",path,label\n0,a/x.jpg,3\n",
        "Unnamed: 0,image_id,file_path,class_name,class\n0,7,a/x.jpg,cat,3\n",
        "label;image\n3;a/x.jpg\n",
        "path,label,note\na/x.jpg,3\n",
        "sep=;\r\nDatei;Klasse\r\na\\x.jpg;3\r\n",
        "path,is_labeled,class\na/x.jpg,1,3",
        "path,target,label_confidence\na/x.jpg,3,1.0",
        "file,superclass,category\na/x.jpg,0,3",
        "image,file_size,label\na/x.jpg,631,3",
        "path,class_name,class_id\na/x.jpg,cat,3",
        "path,class,label\na/x.jpg,0,3",
        "id,filename,true label\n0,a/x.jpg,3",
        "path,label,2d_box\na/x.jpg,3,x",
        "path,label,w/h\na/x.jpg,3,1",
        "path,label,annotator 1\na/x.jpg,3,x",
        "path,label,notes; misc\na/x.jpg,3,x",
        "my file,my label,\"notes; misc\"\na/x.jpg,3,x",
        "path,label,\"a\nnote\",more\na/x.jpg,3,\"as \"\"\"\"\r\n\r\nb.jpg,9\n\",5\" wide",
        "note,path,label\n\"one\ntwo\",a/x.jpg,3",
        "label, path\n3, \"a/x.jpg\"",
        "0,1\na/x.jpg,3",
        ",0,1\n0,a/x.jpg,3",
        "a/x.jpg 3.000000000000000000e+00",
        "#TYPE System.Management.Automation.PSCustomObject\r\n\"path\",\"label\"\r\n\"a/x.jpg\",\"3\"",
        "# path label\na/x.jpg 3.0\n",
        "\"V1\",\"V2\",\"\"\n\"a/x.jpg\",+3,\"\"\n\"\",\"\"\n",
    ] {
        assert_eq!(rows(text, &[]).unwrap(), ["a/x.jpg=3"], "{text:?}");
    }
    assert_eq!(rows("label, path\n3, \"c, d.jpg\"", &[]).unwrap(), ["c, d.jpg=3"]);
    assert_eq!(rows("0,1\n1,0", &["0"]).unwrap(), ["0=1", "1=0"]);
    assert_eq!(rows("no extension 1\nb,2", &["no extension"]).unwrap(), ["no extension=1", "b=2"]);
}

#[test]
fn a_bad_first_row_is_no_header() {
    let firsts =
        ["a.jpg,cat", "a.JPG", "a.webp x", "a/b,cat", "here,cat", "b,1.5", "b 1x", ",3", "path"];
    for first in firsts.into_iter().chain(["\"a.jpg,1", "a.jpg,label", "a.jpg,", "3,a.jpg"]) {
        let error = rows(format!("{first}\nc.jpg,1\n"), &["here"]).unwrap_err();
        assert!(error.contains("list.csv, line 1: "), "{first}: {error}");
    }
}

#[test]
fn a_bad_row_is_named_by_its_line() {
    for (row, wanted) in [
        ("b.jpg", "expected a path and a label, and found `b.jpg`"),
        ("\"b.jpg,2", "expected a path and a label"),
        ("b.jpg,cat", "the label `cat` in `b.jpg,cat` is not a whole number"),
        ("b.jpg,2.5", "`2.5`"),
        ("b.jpg,2.5e0", "`2.5e0`"),
        ("b.jpg,1e30", "`1e30`"),
        ("b.jpg,99999999999999999999", "not a whole number"),
        ("path,label", "`label`"),
        ("b.jpg;2,5", "there is no file `b.jpg;2`"),
        ("b.jpg 2 5", "there is no file `b.jpg 2`"),
        ("7,b.jpg,2", "there is no file `7,b.jpg`"),
        ("b\0.jpg,2", "zero byte"),
    ] {
        for newline in ["\n", "\r\n", "\r"] {
            let error = rows(["path,label", "a.jpg,1", "", row, "\"c.jpg\",3"].join(newline), &[]);
            let error = error.unwrap_err();
            assert!(error.contains("list.csv, line 4: ") && error.contains(wanted), "{error}");
        }
    }
    for (text, wanted) in [
        (&b"a,b,c\nx.jpg,1,2"[..], "line 1: the header has 3 columns"),
        (b"id,path,label\n1,x.jpg,1,2", "line 2: `1,x.jpg,1,2` has more columns"),
        (b"id,path,label\n1,,2", "line 2: expected a path"),
        (b"path,y,num_labels\nx.jpg,3,1", "line 1: the header has 3 columns"),
        (b"file,class,category\nx.jpg,3,1", "line 1: either `class` or `category`"),
        (b"path,label,note\na.jpg,1,\"x\nb.jpg,2,y", "line 2: a quote opens a cell"),
        (b"path,label,note\na.jpg,1,\"x\nb.jpg,2,\"y\"", "line 2: a quote opens a cell"),
        (b"path,label,note\na.jpg,1,\"x\ny\"\nb.jpg,cat", "line 4: the label `cat`"),
        (b"id,path,label\n1,\"a\nb.jpg\",2", "line 2: the path `a b.jpg` holds a line break"),
        (b"path;label\r\n\xe9.jpg;3", "save the list as UTF-8"),
        (b"\xff\xfea\0b", "UTF-16"),
    ] {
        let error = rows(text, &[]).unwrap_err();
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn no_line_of_any_text_vanishes() {
    let pieces = ["a.jpg", "b", "1", ",", ";", " ", "\t", "\"", "\u{feff}", "\\", "."];
    let mut accepted = 0;
    for seed in 0..3000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let line: String = (0..rng.usize(..6)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let text = format!("x.jpg,1\nc{line}\ny.jpg,2");
        if let Ok(list) = List::parse(Path::new("none/list.txt"), text.as_bytes()) {
            assert_eq!(list.lines, [1, 2, 3], "{text:?}");
            accepted += 1;
        }
    }
    assert!(accepted > 10, "{accepted}");
}

#[test]
fn titles_and_comments_are_passed_over_but_no_row_is() {
    for text in [
        "Pets report,\n,\npath,label\na.jpg,3\n",
        "# Exported: 2024-09-07\n# Source: a/b\nlabel,path\n3,a.jpg\n",
        "# 1 picture of 2024\na.jpg 3\n# the end\n",
        "# columns: id, path, label\na.jpg,3",
        "# labels, images\na.jpg,3",
        "Training set, images, labels\npath,label\na.jpg,3",
        "Training set, images, labels\na.jpg,3",
        "#\n#comment\na.jpg,3\n#\n#more",
        "# made from *.png files\npath,label\na.jpg,3",
        "Made from *.png files\nlabel,path\n#\n3,a.jpg\n# 4,b.jpg",
        "My list\npath label\na.jpg 3",
        "# by NumPy\n# label,path\n3,a.jpg",
        "#label,path\n3,a.jpg",
        "#,path,label\n#7,a.jpg,3",
    ] {
        assert_eq!(rows(text, &[]).unwrap(), ["a.jpg=3"], "{text}");
    }
    let named = rows("# 1,0\n#2.png,1\n", &["# 1", "#2.png"]);
    assert_eq!(named.unwrap(), ["# 1=0", "#2.png=1"]);
    for above in ["b.jpg,1", "b,1", "gone,1", "d\\gone,1", "b 1"] {
        let error = rows(format!("{above}\npath,label\na.jpg,3\n"), &["b"]).unwrap_err();
        assert!(
            error.contains("line 2: ") && error.contains("line 1 is a row"),
            "{above}: {error}"
        );
    }
    for above in ["1,gone", "1 b", "7,1,b"] {
        let error = rows(format!("{above}\nlabel,path\n3,a.jpg\n"), &["b"]).unwrap_err();
        assert!(error.contains("line 1"), "{above}: {error}");
    }
}

#[test]
fn a_note_that_could_be_a_sample_is_counted_for_a_warning() {
    for (text, doubts) in [
        ("a.jpg,3\n# d/b.png,2\n#c.png 1\n#gone 1", 3),
        ("my gone 1\npath label\na.jpg 3", 1),
        ("Pets\n# made in 2024\npath,label\na.jpg,3\n# from b.png", 0),
    ] {
        let list = List::parse(Path::new("none/list.txt"), text.as_bytes()).unwrap();
        assert_eq!((list.labels, list.doubts.count), (vec![3], doubts), "{text}");
    }
}
