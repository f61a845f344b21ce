/* The capacity is never zero. */
unsigned percent_left(unsigned left_mah, unsigned capacity_mah)
{
    return left_mah / capacity_mah * 100;
}
