/* The driver of a build without CUDA. */
#include "server/device/device.h"

static const char *absent_error(void)
{
    return "this gpu-topkd was built without CUDA";
}

static enum device_status absent_count(int *count)
{
    *count = 0;
    return DEVICE_REFUSED;
}

const struct device_driver *device_driver(void)
{
    static const struct device_driver driver = {.error = absent_error, .count = absent_count};
    return &driver;
}
