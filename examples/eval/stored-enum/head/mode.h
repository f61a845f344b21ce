enum mode {
    MODE_AUTO,
    MODE_LAND,
    MODE_MANUAL,
};
