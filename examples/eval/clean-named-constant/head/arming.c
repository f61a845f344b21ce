#include <stdbool.h>

#define MIN_SATELLITES 6

bool enough_satellites(unsigned visible)
{
    return visible >= MIN_SATELLITES;
}
