#include "gps.h"

void land_now(void);
float param_get(const char *name, float fallback);

void failsafe_check(const struct gps *gps, uint32_t now_ms)
{
    if (!gps_healthy(gps, now_ms, param_get("GPS_TIMEOUT", 0.5f))) {
        land_now();
    }
}
