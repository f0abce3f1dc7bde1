use std::fs;
use std::path::Path;
use std::process::Command;

use super::*;

fn numpy(step: &str, folder: &Path) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/src/npy/cases.py");
    test_support::run(Command::new("python3").args([script, step]).arg(folder)).expect_code(0);
}

fn with_header(dictionary: &str, data: &[u8]) -> Vec<u8> {
    let length = (dictionary.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\0", &length[..], dictionary.as_bytes(), data].concat()
}

#[test]
fn numpy_and_we_read_each_others_files() {
    let folder = tempfile::tempdir().unwrap();
    numpy("write", folder.path());
    let paths: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    let (mut good, mut bad) = (0, 0);
    for path in paths.iter().filter(|path| path.extension().unwrap() == "npy") {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let parsed = parse(&fs::read(path).unwrap());
        if let Some(cause) = name.strip_prefix("bad-") {
            let message = parsed.unwrap_err().to_string();
            assert!(message.contains(cause), "{name}: {message}");
            bad += 1;
        } else {
            let Array { dtype, shape, data } = parsed.unwrap();
            assert_eq!(data, fs::read(path.with_extension("raw")).unwrap(), "{name}");
            write(fs::File::create(path.with_extension("ours")).unwrap(), dtype, &shape, &data)
                .unwrap();
            good += 1;
        }
    }
    assert_eq!((good, bad), (110, 7));
    numpy("compare", folder.path());
}

#[test]
fn headers_of_python_2_and_other_writers_are_read() {
    let file = with_header(r#"{"shape":(1L, 2L),"fortran_order":False,"descr":"=u1"}"#, &[4, 5]);
    assert_eq!(parse(&file), Ok(Array { dtype: Dtype::U8, shape: vec![1, 2], data: vec![4, 5] }));
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let mut file = Vec::new();
    write(&mut file, Dtype::I16, &[2], &[1, 0, 2, 0]).unwrap();
    assert!((0..file.len()).all(|length| parse(&file[..length]).is_err()));
    assert_eq!(parse(&file[..file.len() - 1]), Err(Error::Truncated { needed: 4, found: 3 }));
}

#[test]
fn a_huge_shape_is_refused_without_allocating_it() {
    let shaped = |shape| {
        let dictionary = format!("{{'descr':'<f8','fortran_order':True,'shape':({shape})}}");
        parse(&with_header(&dictionary, &[0; 8]))
    };
    assert_eq!(shaped("1099511627776,"), Err(Error::Truncated { needed: 8 << 40, found: 8 }));
    assert_eq!(shaped("4294967296,4294967296"), Err(Error::Header("its shape is too large")));
    assert!(matches!(shaped("-1,"), Err(Error::Header(_))));
}

#[test]
fn each_type_is_named_by_its_size() {
    for (name, size) in [("bool", 1), ("i8", 1), ("u16", 2), ("f32", 4), ("i64", 8), ("c128", 16)] {
        let dtype: Dtype = name.parse().unwrap();
        assert_eq!((dtype.to_string().as_str(), dtype.size()), (name, size));
    }
    assert!("float".parse::<Dtype>().unwrap_err().contains("f32"));
}
