enum mode {
    MODE_MANUAL,
    MODE_LAND,
    MODE_AUTO,
};
