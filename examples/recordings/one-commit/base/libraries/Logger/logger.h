#define LOG_BARO_HZ 10
