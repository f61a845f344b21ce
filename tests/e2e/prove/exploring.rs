//! What a program can learn from runs before it has a proof.

use super::kits::{CARGO, PYTEST};
use super::prove;
use crate::scene::saving;

#[test]
fn a_script_shows_both_outputs_and_is_no_proof() {
    let kit = &CARGO;
    let script = r#"println!("fee is {}", speed::fee(1)); assert_eq!(speed::fee(1), 2);"#;
    let finding = kit.finding("Dearer", "fee") + ".evidence(head.receipt).evidence(base.receipt)";
    let statements = format!("let [head, base] = explore(\"cargo\", {script:?})?;")
        + &saving("One.", &[&finding]);
    prove(&kit.scene(), &statements)
        .says("fee is 3")
        .says("fee is 2")
        .says("a script is for exploring")
        .never_says("VERIFIED");
}

#[test]
fn a_run_says_whether_it_can_count_names_each_failure_and_has_a_log_to_page_through() {
    let kit = &PYTEST;
    let request = kit.request("two", &[("caps", "cap(140)", 100), ("lows", "low(-5)", 0)]);
    let data = r#"Sitl::new("pytest").test("tests/test_data.py").add_file("test-data/unit/cap.test", "140")
        .add_file("tests/test_data.py", "import speed\ndef test_it():\n    assert speed.cap(int(open('test-data/unit/cap.test').read())) == 100")"#;
    let statements = format!(
        r#"let run = run_sitl({request})?; show(&run);
        let first = read_log(&run.receipt, 1..=1)?;
        assert!(first.contains("$ python -m pytest") && !first.contains("assert"));
        assert!(read_log("../gates.ndjson", 1..=1).is_err());
        show(run_sitl(Sitl::again(&run.receipt).replace("speed.py", "a * 1", "a * 2")?));
        show(run_sitl({data}));"#
    );
    prove(&kit.scene(), &statements)
        .says("Each failure can count as proof of one finding")
        .says("test_lows: assert -5.0 == 0")
        .says("This failure cannot count as proof: the run patches code")
        .says("This failure can count as proof.");
}
