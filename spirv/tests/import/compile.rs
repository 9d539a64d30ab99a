//! From shader source to a program.

use std::path::Path;

use lanesim_spirv::{Error, Options, can_compile, compile, import};

use crate::{entry, shader};

fn listing(path: &Path, options: &Options) -> String {
    import(&compile(path, options).unwrap(), options).unwrap().to_string()
}

#[test]
fn names_say_what_can_be_compiled() {
    for name in ["a.frag", "A.COMP", "a.vert.glsl", "a.tese.HLSL", "a.spvasm", "a.wgsl"] {
        assert!(can_compile(name.as_ref()), "{name}");
    }
    for name in ["a.frag.spv", "a.lane", "frag"] {
        assert!(!can_compile(name.as_ref()), "{name}");
    }
    assert!(matches!(compile(&shader("absent.frag"), &Options::default()), Err(Error::Io { .. })));
}

#[test]
fn glsl_needs_a_stage() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("blur.glsl");
    std::fs::write(&path, "").unwrap();
    let error = compile(&path, &Options::default()).unwrap_err().to_string();
    assert!(error.ends_with("blur.frag.glsl"), "{error}");
}

#[test]
#[cfg(feature = "wgsl")]
fn wgsl_compiles_with_its_overrides() {
    let (path, options) = (shader("sum.wgsl"), crate::spec(&[(3, "5"), (4, "1")]));
    assert_eq!(lanesim_spirv::spec_ids(&compile(&path, &options).unwrap()), [3]);
    insta::assert_snapshot!("sum.wgsl", listing(&path, &options));
}

#[test]
#[ignore = "needs glslang"]
fn glsl_compiles_under_any_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my $shader; 1.COMP.glsl");
    std::fs::copy(shader("flow.comp"), &path).unwrap();
    assert!(listing(&path, &Options::default()).contains("read_first_invocation %key"));

    std::fs::write(&path, "#version 450\nvoid main() { oops = 1; }\n").unwrap();
    let error = compile(&path, &Options::default()).unwrap_err().to_string();
    assert!(error.contains(":2: 'oops' : undeclared identifier"), "{error}");
}

#[test]
#[ignore = "needs glslang"]
fn hlsl_compiles_from_the_entry_point_that_is_named() {
    let path = shader("tint.frag.hlsl");
    assert!(listing(&path, &entry("shade")).contains("sample @image, @linearSampler"));
    assert!(matches!(compile(&path, &Options::default()), Err(Error::Rejected { .. })));
}

#[test]
#[ignore = "needs spirv-as"]
fn assembly_compiles() {
    assert_eq!(
        listing(&shader("unusual.spvasm"), &Options::default()),
        crate::program("unusual").to_string()
    );
}
