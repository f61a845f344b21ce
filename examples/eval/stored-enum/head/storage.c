#include "mode.h"

unsigned char eeprom_read(unsigned address);

enum mode mode_at_boot(void)
{
    return (enum mode)eeprom_read(12);
}
