//! `explain`: the web page in a real browser, against the engine's own trace, and the limits of both views.

#[path = "../common/mod.rs"]
mod common;

use std::process::Command;

use common::Folder;
use lanesim::ir::text::Listing;
use lanesim::scenario::Scenario;
use lanesim::sim::{self, Executable, Moment, Phase};
use serde_json::{Value, json};

/// What `drive.js` sees of a page.
fn browse(folder: &Folder, name: &str) -> Value {
    let driver = format!("<script>{}</script><style>", include_str!("drive.js"));
    let path = folder.0.path().join("driven.html");
    std::fs::write(&path, folder.text(name).replacen("<style>", &driver, 1)).unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--enable-logging=stderr",
    ]);
    // Chromium will not start as root with its sandbox on.
    chromium
        .args((Command::new("id").arg("-u").output().unwrap().stdout == b"0\n").then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", folder.0.path().join("profile").display()));
    let done = chromium.args(["--virtual-time-budget=5000", "--dump-dom"]).arg(&path).output().unwrap();
    let [page, log] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!log.contains("CONSOLE"), "{log}");
    let encoded = page.rsplit_once("<output id=\"seen\">").expect(&log).1.split('<').next().unwrap();
    let seen: Value =
        serde_json::from_slice(&encoded.split(' ').map(|byte| byte.parse().unwrap()).collect::<Vec<u8>>())
            .unwrap();
    assert_eq!(seen["problems"], json!([]));
    seen
}

#[test]
#[ignore = "needs chromium"]
fn the_page_shows_the_masks_and_the_values_of_the_trace() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios/tutorial/3-the-loop.ron");
    let folder = Folder::with(&[]);
    assert_eq!(common::lanesim(folder.0.path(), ["explain", path, "--html", "a.html"]).status, 0);
    let seen = browse(&folder, "a.html");

    let scenario = Scenario::load(path.as_ref()).unwrap();
    let (program, device) = scenario.last_program().unwrap();
    let executable =
        Executable::new(&program, sim::Options { device, trace: true, ..Default::default() }).unwrap();
    let run = lanesim::execute(&executable, &scenario.options).unwrap();
    let (listing, mut steps, mut values) =
        (Listing::new(&program), seen["steps"].as_array().unwrap().iter(), 0);
    let mut observer = |moment: &Moment<'_>| {
        let data = &program[moment.inst()];
        if moment.phase() != Phase::Issue || (data.op.is_terminator() && data.arguments().count() == 0) {
            return;
        }
        let text = listing.inst(moment.inst());
        let step = steps.find(|step| step["line"].as_str().unwrap().starts_with(text)).expect(text);
        for lane in 0..8 {
            assert_eq!(
                step["states"][lane] == "active",
                moment.is_active(lane as u64),
                "{text}, lane {lane}"
            );
            for &result in
                data.results.iter().filter(|_| moment.is_active(lane as u64) && !data.op.is_construct())
            {
                let components = moment.value(result, lane as u64).unwrap();
                let components: Vec<String> =
                    components.iter().map(|number| number.unwrap().to_string()).collect();
                assert_eq!(
                    step["values"][lane][listing.value(result)],
                    components.join("\n"),
                    "{text}, lane {lane}"
                );
                values += 1;
            }
        }
    };
    executable.bind(&run.inputs, run.settings).unwrap().run(Some(&mut observer));
    assert_eq!(values, 2 * 8 + 2 * (8 + 5 + 3 + 1) + 8);

    let finished =
        |stop: &Value| stop["states"].as_array().unwrap().iter().filter(|state| *state == "finished").count();
    assert_eq!(
        seen["turns"].as_array().unwrap()[1..5].iter().map(finished).collect::<Vec<_>>(),
        [0, 3, 5, 7]
    );
    assert!(seen["origin"].as_str().unwrap().contains("%first = 0 in lane 7"), "{}", seen["origin"]);
    assert!(
        seen["choices"].as_array().unwrap().contains(&json!(["All the same", 8, 1])),
        "{}",
        seen["choices"]
    );
}

#[test]
#[ignore = "needs chromium"]
fn the_lesson_offers_every_size_and_a_counterexample_opens_where_it_goes_wrong() {
    let folder = Folder::with(&[]);
    folder.run("explain --html lesson.html");
    assert!(browse(&folder, "lesson.html")["choices"].as_array().unwrap().contains(&json!(["128", 128, 8])));
    assert_eq!(folder.run("check SHADER --pass non-uniform --flaw shared-array --html found.html").status, 1);
    let seen = browse(&folder, "found.html");
    assert!(seen["opening"]["line"].as_str().unwrap().starts_with("%emissive = sample @albedos"));
    assert!(seen["wrong"].as_u64() > Some(0));
}

#[test]
#[ignore = "needs chromium and spirv-as"]
fn names_stay_text() {
    const NAME: &str = "</script><script>hijacked=1</script><img src=x onerror=hijacked=1><!--";
    let shader = format!(
        r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint Fragment %main "main" %out
        OpExecutionMode %main OriginUpperLeft
        %file = OpString "{NAME}"
        OpName %out "{NAME}"
        OpDecorate %out Location 0
        %void = OpTypeVoid
        %fn = OpTypeFunction %void
        %float = OpTypeFloat 32
        %pointer = OpTypePointer Output %float
        %out = OpVariable %pointer Output
        %one = OpConstant %float 1
        %main = OpFunction %void None %fn
        %start = OpLabel
        OpLine %file 1 1
        OpStore %out %one
        OpReturn
        OpFunctionEnd"#
    );
    let folder = Folder::with(&[("<b>.spvasm", shader.as_bytes())]);
    assert_eq!(folder.run("explain <b>.spvasm --html a.html").status, 0);
    assert!(folder.text("a.html").contains("hijacked"));
    let seen = browse(&folder, "a.html");
    assert_eq!((&seen["isHijacked"], &seen["title"]), (&json!(false), &json!("<b>.spvasm")));
}

#[test]
fn the_lesson_is_small_and_fits_a_terminal() {
    let folder = Folder::with(&[]);
    folder.run("explain --html a.html");
    assert!(folder.read("a.html").len() < 500_000);
    for size in [4, 8, 16, 32, 64, 128] {
        let table = folder.run(&format!("explain --subgroup-size {size}")).out;
        assert!(table.contains("Turn 3.") && table.lines().all(|line| line.chars().count() <= 80), "{table}");
    }
}

#[test]
fn a_million_steps_give_bounded_views_that_say_what_is_left_out() {
    let long = b"buffer @out : u32[] binding 0
        compute(8) fn main() {
          %id = builtin local_index
          %last = loop (%i = 0, %x = %id) {
            %done = ge %i, 170000
            if %done { break %x }
            %y = mul %x, 3
            %j = add %i, 1
            continue %j, %y
          }
          store @out[%id], %last
        }";
    let folder = Folder::with(&[("long.lane", long)]);
    folder.run("explain long.lane --html a.html");
    assert!(folder.read("a.html").len() < 1_000_000 && folder.text("a.html").contains("left out"));
    let table = folder.run("explain long.lane").out;
    assert!(table.lines().count() < 200 && table.contains("170001"), "{table}");
}
