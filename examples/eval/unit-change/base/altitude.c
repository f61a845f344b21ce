extern int baro_cm;

float altitude(void)
{
    return baro_cm;
}
