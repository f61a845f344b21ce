#define LOG_BARO_HZ 20
