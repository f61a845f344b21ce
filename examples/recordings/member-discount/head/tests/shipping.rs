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
    assert!(shipping(90_000, false) >= 2000);
}

#[test]
fn members_pay_half() {
    assert_eq!(shipping(1000, true), 250);
}

#[test]
fn members_never_pay_more() {
    assert!(shipping(1000, true) <= shipping(1000, false));
}
