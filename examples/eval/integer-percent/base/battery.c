/* The capacity is never zero. */
float percent_left(unsigned left_mah, unsigned capacity_mah)
{
    return 100.0f * left_mah / capacity_mah;
}
