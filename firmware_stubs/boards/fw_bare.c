/* From reset to main with no C library, on Cortex-M and RV32. Leave this file out where a
 * vendor's kit starts the chip. */
#include <stddef.h>
#include <stdint.h>

/* The linker script places these. */
extern uint8_t fw_data_image[], fw_data_start[], fw_data_end[], fw_bss_end[], fw_stack_top[];

int main(void);
void fw_boot(void);
void *memcpy(void *to, const void *from, size_t count);
void *memset(void *to, int value, size_t count);

/* Both write through volatile, or the compiler would turn their loops into calls to themselves. */
void *memcpy(void *to, const void *from, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ((volatile uint8_t *)to)[i] = ((const uint8_t *)from)[i];
    }
    return to;
}

void *memset(void *to, int value, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ((volatile uint8_t *)to)[i] = (uint8_t)value;
    }
    return to;
}

static void await_watchdog(void)
{
    for (;;) {
        __asm__ volatile("wfi");
    }
}

void fw_boot(void)
{
    (void)memcpy(fw_data_start, fw_data_image, (uintptr_t)fw_data_end - (uintptr_t)fw_data_start);
    (void)memset(fw_data_end, 0, (uintptr_t)fw_bss_end - (uintptr_t)fw_data_end);
    (void)main();
    await_watchdog();
}

#ifdef __riscv
__asm__(".pushsection .vectors, \"ax\"\n"
        ".global _start\n"
        "_start: la sp, fw_stack_top\n"
        "tail fw_boot\n"
        ".popsection");
#else
void _start(void) __attribute__((alias("fw_boot")));

/* Every fault that is not enabled becomes a hard fault. Add entries before enabling more. */
__attribute__((section(".vectors"), used)) static const struct {
    uint8_t *stack;
    void (*reset)(void);
    void (*nmi)(void);
    void (*hard_fault)(void);
} vectors = {fw_stack_top, fw_boot, await_watchdog, await_watchdog};
#endif
