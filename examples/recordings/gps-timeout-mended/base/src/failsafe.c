#include "gps.h"

void land_now(void);

void failsafe_check(const struct gps *gps, uint32_t now_ms)
{
    if (!gps_healthy(gps, now_ms, 500)) {
        land_now();
    }
}
