#define BARO_RATE_HZ 10
