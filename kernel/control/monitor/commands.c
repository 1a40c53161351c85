/* The table of commands, and the way from a line to one of them. */
#include "kernel/control/monitor/command.h"
#include "kernel/control/monitor/monitor.h"
#include "kernel/control/service.h"
#include "kernel/print.h"

#define MAX_WORDS   12
#define SHARE_USAGE "[-d GUEST] [-w WEIGHT] [-c CAP]"

struct command {
    const char *name;
    const char *usage; /* made of the parameters in arguments.c */
    const char *help;
    void (*run)(const struct arguments *given);
    enum { ANY, KEPT, LIVE } guest; /* LIVE refuses one that has ended; KEPT, unless preserved */
};

static void command_help(const struct arguments *given);

static void command_counters(const struct arguments *given)
{
    (void)given;
    monitor_print_counters();
}

static void command_quit(const struct arguments *given)
{
    (void)given;
    service_stop();
}

static const struct command commands[] = {
    {"help", "", "this list", command_help, ANY},
    {"list", "[GUEST]", "guests", command_list, ANY},
    {"vcpu-list", "[GUEST]", "vCPUs and their affinity", command_vcpu_list, ANY},
    {"top", "", "use of the CPUs since the last top", command_top, ANY},
    {"runqueues", "", "who runs and who waits", command_runqueues, ANY},
    {"counters", "", "every thread's counters", command_counters, ANY},
    {"walk", "GUEST [VCPU] [ADDRESS]", "the mappings that a vCPU sees", command_walk, KEPT},
    {"console", "GUEST", "send input to that guest", command_console, LIVE},
    {"pause", "GUEST", "stop running it", command_pause, LIVE},
    {"unpause", "GUEST", "let it run again", command_unpause, LIVE},
    {"destroy", "GUEST", "end it", command_destroy, KEPT},
    {"sched-credit2", SHARE_USAGE, "show or set weight and cap", command_share, ANY},
    {"sched-credit", SHARE_USAGE, "the same", command_share, ANY},
    {"vcpu-pin", "GUEST VCPU|all [HARD] [SOFT]", "set affinity; - keeps a set", command_pin, ANY},
    {"tlb-flush", "[POLICY]", "show or set the flush policy", command_flush_policy, ANY},
    {"sleep", "SECONDS", "in a script: wait, in guest time", command_sleep, ANY},
    {"quit", "", "end the run", command_quit, ANY},
};

static void command_help(const struct arguments *given)
{
    (void)given;
    for (const struct command *c = commands; c < commands + COUNT_OF(commands); c++)
        print("%-13s %-32s %s", c->name, c->usage, c->help);
}

/* A word that starts with # begins a comment, and --weight=512 is two words. */
static bool split(const struct reporter *reporter, char *line, const char **words)
{
    for (unsigned count = 0;; count++) {
        while (*line && (u8)*line <= ' ')
            *line++ = '\0';
        words[count] = *line && *line != '#' ? line : NULL;
        if (!words[count])
            return true;
        if (count == MAX_WORDS)
            return config_refuse(reporter, "there are too many words");
        while ((u8)*line > ' ' && (*line != '=' || *words[count] != '-'))
            line++;
        if (*line)
            *line++ = '\0';
    }
}

static void report(bool error, const char *message)
{
    (void)error;
    print("%s", message);
}

static bool suits(const struct command *command, const struct domain *domain)
{
    if (command->guest == ANY)
        return true;
    return domain->preserved ? command->guest == KEPT : domain->exists && !domain->doomed;
}

bool monitor_line(const char *text, size_t length, unsigned number, bool run)
{
    char line[LINE_SIZE] = "";
    const char *words[MAX_WORDS + 1];
    const struct command *command = commands;
    char message[2 * LINE_SIZE]; /* the longest word, and a sentence about it */
    const struct place place = {.file = number ? "monitor script" : "monitor", .line = number};
    const struct reporter reporter = {report, place, message, sizeof(message)};
    struct arguments given;

    memcpy(line, text, MIN(length, sizeof(line) - 1));
    if (length >= sizeof(line) && line[0] != '#')
        return config_refuse(&reporter, "the line is longer than %d bytes", LINE_SIZE - 1);
    if (strlen(line) < MIN(length, sizeof(line) - 1))
        return config_refuse(&reporter, "the line has a zero byte; write plain text in UTF-8");
    if (!split(&reporter, line, words))
        return false;
    if (!words[0])
        return true;
    while (strcmp(words[0], command->name))
        if (++command == commands + COUNT_OF(commands))
            return config_refuse(&reporter, "unknown command \"%s\"; help lists the commands",
                                 words[0]);
    if (command->run == command_sleep && !number)
        return config_refuse(&reporter, "sleep works only in a script");
    if (!arguments_read(&given, &reporter, command->name, command->usage, words + 1))
        return false;
    if (!run)
        return true;
    if (!suits(command, given.domain))
        return config_refuse(&reporter, "%s has ended", given.domain->name);
    command->run(&given);
    return true;
}
