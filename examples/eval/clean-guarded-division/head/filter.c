static float mean(const float *samples, unsigned count)
{
    float sum = 0;
    for (unsigned i = 0; i < count; i++) {
        sum += samples[i];
    }
    return sum / count;
}

static float bias;

float current_bias(void)
{
    return bias;
}

void calibrate(const float *samples, unsigned count)
{
    if (count == 0) {
        return;
    }
    bias = mean(samples, count);
}
