/* Each instruction is assembled here, put in the guest's memory, and made to exit at the device. */
#include "exercises/checks.h"
#include "test/host/pvh/machine.h"

#define DEVICE  0xfe000000UL
#define DATA    DEVICE
#define STATUS  (DEVICE + 5 * 4UL)
#define SCRATCH (DEVICE + 7 * 4UL)

enum { SCRATCH_REGISTER = 7, READY = 0x60, BYTE = 0xa5 };
enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R15 = 15, REGISTERS };

struct code {
    const char *text;
    const u8 *start, *end;
};

#define CODE(instruction)                                                                          \
    ({                                                                                             \
        struct code made = {.text = (instruction)};                                                \
        __asm__(".pushsection .rodata\n.intel_syntax noprefix\n8: " instruction "\n9:\n"           \
                ".att_syntax\n.popsection\nlea 8b(%%rip), %0\nlea 9b(%%rip), %1"                   \
                : "=r"(made.start), "=r"(made.end));                                               \
        made;                                                                                      \
    })

static u64 place = 8 * PAGE_SIZE; /* of the instruction */

/* The linker sends decode() here. */
void __wrap_decode(void);
void __wrap_decode(void)
{
    ck_abort_msg("Thimble's own decode() was called; this exercise is to write one");
}

/* No two of the registers' low bytes, or second bytes, are the same. */
static u64 old_value(unsigned number)
{
    return 0x8877665544332010UL + 0x101UL * number;
}

static void load(struct code code)
{
    pvh_machine_start(&pvh_xen);
    guest_enter_long_mode();
    memcpy(ram + place, code.start, MIN((u64)(code.end - code.start), GUEST_SIZE - place));
    for (unsigned number = 0; number < REGISTERS; number++)
        *register_numbered(&pvh->registers, number) = old_value(number);
    pvh->registers.rip = place;
    pvh->registers.rflags = FLAG_FIXED;
    pvh->machine->serial[SCRATCH_REGISTER] = BYTE;
}

static bool survives(u64 address)
{
    ck_assert_msg(guest_exit((struct exit){.cause = CAUSE_NESTED_FAULT, .address = address}),
                  "the guest was given an exception");
    return pvh->vcpu->domain->ending == ENDING_NONE;
}

/* Afterwards that register must hold `value`, and the others be as they were. */
static void run(struct code code, u64 address, unsigned changed, u64 value)
{
    load(code);
    ck_assert_msg(survives(address), "%s: %s", code.text, fake.printed);
    ck_assert_msg(pvh->registers.rip == place + (code.end - code.start),
                  "%s: rip moved by %ld, and the instruction has %ld bytes", code.text,
                  pvh->registers.rip - place, code.end - code.start);
    for (unsigned number = 0; number < REGISTERS; number++) {
        u64 got = *register_numbered(&pvh->registers, number);
        u64 wanted = number == changed ? value : old_value(number);

        ck_assert_msg(got == wanted, "%s: register %u holds %#lx, and should hold %#lx", code.text,
                      number, got, wanted);
    }
}

static void expect_scratch(struct code code, u8 wanted)
{
    u8 got = pvh->machine->serial[SCRATCH_REGISTER];

    ck_assert_msg(got == wanted, "%s: the scratch register holds %#x, and should hold %#x",
                  code.text, got, wanted);
}

static void expect_load(struct code code, unsigned number, u64 value)
{
    run(code, SCRATCH, number, value);
    expect_scratch(code, BYTE);
}

static void expect_store(struct code code, u8 byte)
{
    run(code, SCRATCH, REGISTERS, 0);
    expect_scratch(code, byte);
}

static void expect_crash(struct code code, u64 address)
{
    ck_assert_msg(!survives(address), "%s, at %#lx: the guest should have crashed", code.text,
                  address);
    ck_assert_msg(!*fake.console, "%s, at %#lx: a byte was sent", code.text, address);
    expect_scratch(code, BYTE);
}

static void expect_refusal(struct code code, u64 address)
{
    load(code);
    expect_crash(code, address);
}

START_TEST(a_store_reaches_the_device)
{
    expect_store(CODE("mov [rdx], eax"), old_value(RAX));
    expect_store(CODE("mov [rax], esi"), old_value(RSI));
    run(CODE("mov [rdi], ebx"), DATA, REGISTERS, 0);
    ck_assert_msg(fake.console[0] == (char)old_value(RBX) && !fake.console[1],
                  "a store to register 0 should send one byte to the console");
}

START_TEST(a_load_fills_its_register)
{
    expect_load(CODE("mov eax, [rdx]"), RAX, BYTE);
    expect_load(CODE("mov ebp, [rsi]"), RBP, BYTE);
    run(CODE("mov edi, [rdi]"), STATUS, RDI, READY);
}

START_TEST(the_instruction_ends_as_any_other_does)
{
    load(CODE("mov [rdx], eax"));
    pvh->registers.rflags |= FLAG_RF;
    pvh->in_shadow = true;
    ck_assert_msg(survives(SCRATCH), "%s", fake.printed);
    ck_assert_msg(pvh->registers.rflags == FLAG_FIXED, "RF should be clear, and no flag changed");
    ck_assert_msg(!pvh->in_shadow, "interrupts are still blocked by an earlier STI");
    ck_assert_msg(pvh->vcpu->thread.count.exits == 1 && pvh->vcpu->thread.count.emulations == 1,
                  "it should count as one exit and one emulation");
}

START_TEST(every_form_of_address_has_its_length)
{
    expect_load(CODE("mov eax, [rbx + 0x1c]"), RAX, BYTE);
    expect_load(CODE("mov eax, [rbp]"), RAX, BYTE);
    expect_load(CODE("mov eax, [rbx + 0x1234]"), RAX, BYTE);
    expect_load(CODE("mov eax, [rip + 0x1234]"), RAX, BYTE);
    expect_load(CODE("mov eax, [rbx + 4 * rcx]"), RAX, BYTE);
    expect_load(CODE("mov eax, [rbp + 4 * rcx + 8]"), RAX, BYTE);
    expect_load(CODE("mov eax, [rbp + 4 * rcx + 0x1234]"), RAX, BYTE);
    expect_load(CODE("mov eax, [4 * rcx + 0x1234]"), RAX, BYTE);
    expect_store(CODE("mov [rsp], ecx"), old_value(RCX));
}

START_TEST(rex_reaches_the_upper_eight_registers)
{
    expect_load(CODE("mov r9d, [rbx]"), R9, BYTE);
    expect_load(CODE("mov ecx, [r8]"), RCX, BYTE);
    expect_load(CODE("mov ecx, [r12]"), RCX, BYTE);
    expect_load(CODE("mov ecx, [r13 + r9]"), RCX, BYTE);
    expect_store(CODE("mov [r8], r15d"), old_value(R15));
}

START_TEST(a_narrow_load_keeps_the_rest_of_its_register)
{
    expect_load(CODE("mov cl, [rbx]"), RCX, (old_value(RCX) & ~0xffUL) | BYTE);
    expect_load(CODE("mov cx, [rbx]"), RCX, (old_value(RCX) & ~0xffffUL) | BYTE);
    expect_load(CODE("mov r8w, [rbx]"), R8, (old_value(R8) & ~0xffffUL) | BYTE);
    expect_load(CODE("mov rcx, [rbx]"), RCX, BYTE);
    expect_load(CODE(".byte 0x66; mov rcx, [rbx]"), RCX, BYTE);
}

START_TEST(dh_is_told_from_sil)
{
    expect_store(CODE("mov [rbx], dl"), old_value(RDX));
    expect_store(CODE("mov [rbx], dh"), old_value(RDX) >> 8);
    expect_store(CODE("mov [rbx], sil"), old_value(RSI));
    expect_load(CODE("mov dh, [rbx]"), RDX, (old_value(RDX) & ~0xff00UL) | BYTE << 8);
    expect_load(CODE("mov sil, [rbx]"), RSI, (old_value(RSI) & ~0xffUL) | BYTE);
}

START_TEST(an_immediate_is_stored)
{
    expect_store(CODE("mov byte ptr [rbx], 0x41"), 0x41);
    expect_store(CODE("mov word ptr [rbx + 8], 0x1242"), 0x42);
    expect_store(CODE("mov dword ptr [rip + 0x1234], 0x1243"), 0x43);
    expect_store(CODE("mov qword ptr [rbx + rcx], 0x1244"), 0x44);
}

START_TEST(only_the_eight_registers_answer)
{
    const u64 addresses[] = {DEVICE - 4, DEVICE + 1, SCRATCH + 2, SCRATCH + 4, DEVICE + BIT(32)};

    expect_load(CODE("mov eax, [rdx]"), RAX, BYTE);
    for (unsigned i = 0; i < COUNT_OF(addresses); i++)
        expect_refusal(CODE("mov [rdx], eax"), addresses[i]);
}

START_TEST(any_other_instruction_crashes_the_guest)
{
    struct code code = CODE("mov [rdx], eax");

    expect_store(code, old_value(RAX));
    expect_refusal(CODE("add [rdx], eax"), SCRATCH);
    expect_refusal(CODE("xchg [rdx], eax"), SCRATCH);
    expect_refusal(CODE("mov edx, eax"), SCRATCH);
    expect_refusal(CODE(".byte 0xc6, 0x0a, 0x41"), DATA); /* c6 /1 */
    load(code);
    pvh->efer = pvh->cr0 = 0;
    code.text = "an instruction in real mode";
    expect_crash(code, SCRATCH);
}

START_TEST(an_instruction_has_at_most_15_bytes)
{
    expect_store(CODE(".fill 13, 1, 0x66; mov [rdx], eax"), old_value(RAX));
    expect_refusal(CODE(".fill 14, 1, 0x66; mov [rdx], eax"), SCRATCH);
    expect_refusal(CODE(".fill 10, 1, 0x66; mov [rdx + 0x1234], eax"), SCRATCH);
    expect_refusal(CODE(".fill 300, 1, 0x66; mov [rdx], eax"), SCRATCH);
}

START_TEST(code_may_end_where_the_guests_mappings_do)
{
    place = GUEST_SIZE - 2;
    expect_store(CODE("mov [rdx], eax"), old_value(RAX));
    expect_refusal(CODE("mov byte ptr [rdx], 0x41"), SCRATCH);
    place = GUEST_SIZE - 1;
    expect_refusal(CODE("mov [rdx], eax"), SCRATCH);
}

const struct check checks[] = {
    {&a_store_reaches_the_device, 1},
    {&a_load_fills_its_register, 1},
    {&the_instruction_ends_as_any_other_does, 1},
    {&every_form_of_address_has_its_length, 1},
    {&rex_reaches_the_upper_eight_registers, 1},
    {&a_narrow_load_keeps_the_rest_of_its_register, 1},
    {&dh_is_told_from_sil, 1},
    {&an_immediate_is_stored, 1},
    {&only_the_eight_registers_answer, 1},
    {&any_other_instruction_crashes_the_guest, 1},
    {&an_instruction_has_at_most_15_bytes, 1},
    {&code_may_end_where_the_guests_mappings_do, 1},
    {0},
};
