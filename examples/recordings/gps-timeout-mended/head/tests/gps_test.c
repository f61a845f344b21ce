#include <assert.h>
#include "../src/gps.h"

int main(void)
{
    struct gps gps = { .last_fix_ms = 1000 };
    assert(gps_healthy(&gps, 1499, 0.5f));
    assert(!gps_healthy(&gps, 1500, 0.5f));
}
