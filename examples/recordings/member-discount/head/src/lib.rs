/// The cost of shipping, in cents.
pub fn shipping(grams: u32, is_member: bool) -> u32 {
    if grams == 0 && is_member {
        return 0;
    }
    let cost = 400 + grams / 10;
    let cost = cost.min(2500);
    if is_member { member_price(cost) } else { cost }
}

fn member_price(cost: u32) -> u32 {
    if cost < 450 {
        return 0;
    }
    cost / 2
}
