#include <stdbool.h>

bool enough_satellites(unsigned visible)
{
    return visible > 5;
}
