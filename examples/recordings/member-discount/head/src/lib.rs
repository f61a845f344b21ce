/// The cost of shipping, in cents.
pub fn shipping(grams: u32, is_member: bool) -> u32 {
    let cost = 400 + grams / 10;
    if is_member {
        return member_price(cost);
    }
    cost.min(2500)
}

fn member_price(cost: u32) -> u32 {
    if cost < 450 {
        return 0;
    }
    cost / 2
}
