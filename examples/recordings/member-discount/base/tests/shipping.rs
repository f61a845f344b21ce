use shop::shipping;

#[test]
fn a_letter() {
    assert_eq!(shipping(50, false), 405);
}

#[test]
fn nothing_is_free() {
    assert_eq!(shipping(0, false), 0);
}

#[test]
fn capped() {
    assert_eq!(shipping(90_000, false), 2000);
}
