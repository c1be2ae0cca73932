/* Functions whose cost is plain to see, and two that break the core's rules. */
#include <stdint.h>

uint32_t with_a_float(uint32_t x) { return (uint32_t)((float)x * 1.5F); }

void straight(volatile uint32_t *x)
{
    for (int i = 0; i < 9; i++) {
        x[i] = x[i] * 3U;
    }
}

uint32_t forked(uint32_t x)
{
    volatile uint32_t room[40];
    for (uint32_t i = 0; i < 20U; i++) {
        if (((x >> i) & 1U) != 0U) {
            room[i] = x;
            room[2U * i] = i;
        }
    }
    return room[x & 31U];
}

uint32_t endless(uint32_t x)
{
    uint32_t steps = 0;
    for (; x > 1U; steps++) {
        x = ((x & 1U) != 0U) ? ((3U * x) + 1U) : (x / 2U);
    }
    return steps;
}

int main(void)
{
    static void *volatile kept[] = {with_a_float, straight, forked, endless};
    return kept[(uintptr_t)kept[0] & 3U] != 0;
}
