/// The cost of shipping, in cents.
pub fn shipping(grams: u32, is_member: bool) -> u32 {
    if grams == 0 {
        return 0;
    }
    let _ = is_member;
    let cost = 400 + grams / 10;
    cost.min(2000)
}
