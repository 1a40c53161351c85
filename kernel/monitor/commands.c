/* The table of commands, and the way from a line to one of them. */
#include "kernel/monitor/command.h"
#include "kernel/print.h"

#define MAX_WORDS   12
#define SHARE_USAGE "[-d GUEST] [-w WEIGHT] [-c CAP]"

static void command_help(const struct arguments *given);

static const struct command commands[] = {
    {"help", "", "this list", command_help},
    {"list", "[GUEST]", "guests", command_list},
    {"vcpu-list", "[GUEST]", "vCPUs and their affinity", command_vcpu_list},
    {"top", "", "use of the CPUs since the last top", command_top},
    {"runqueues", "", "who runs and who waits", command_runqueues},
    {"counters", "", "every thread's counters", command_counters},
    {"walk", "GUEST [VCPU] [ADDRESS]", "the mappings that a vCPU sees", command_walk},
    {"console", "GUEST", "send input to that guest", command_console},
    {"pause", "GUEST", "stop running it", command_pause},
    {"unpause", "GUEST", "let it run again", command_unpause},
    {"destroy", "GUEST", "end it", command_destroy},
    {"sched-credit2", SHARE_USAGE, "show or set weight and cap", command_share},
    {"sched-credit", SHARE_USAGE, "the same", command_share},
    {"vcpu-pin", "GUEST VCPU|all [HARD] [SOFT]", "set affinity; - keeps a set", command_pin},
    {"tlb-flush", "[POLICY]", "show or set the flush policy", command_flush_policy},
    {"sleep", "SECONDS", "in a script: wait, in guest time", command_sleep},
    {"quit", "", "end the run", command_quit},
};

static void command_help(const struct arguments *given)
{
    (void)given;
    for (const struct command *c = commands; c < commands + COUNT_OF(commands); c++)
        print("%-13s %-32s %s", c->name, c->usage, c->help);
}

/* A word that starts with # begins a comment, and --weight=512 is two words. */
static bool split(char *line, const char **words)
{
    for (unsigned count = 0;; count++) {
        while (*line && (u8)*line <= ' ')
            *line++ = '\0';
        words[count] = *line && *line != '#' ? line : NULL;
        if (!words[count])
            return true;
        if (count == MAX_WORDS)
            return config_refuse("there are too many words");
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

bool monitor_line(const char *text, size_t length, unsigned number, bool run)
{
    char line[LINE_SIZE] = "";
    const char *words[MAX_WORDS + 1];
    const struct command *command = commands;
    struct arguments given;

    reader.report = report;
    reader.place = (struct place){number ? "monitor script" : "monitor", number, 0};
    memcpy(line, text, MIN(length, sizeof(line) - 1));
    if (length >= sizeof(line) && line[0] != '#')
        return config_refuse("the line is longer than %d bytes", LINE_SIZE - 1);
    if (strlen(line) < MIN(length, sizeof(line) - 1))
        return config_refuse("the line has a zero byte; write plain text in UTF-8");
    if (!split(line, words))
        return false;
    if (!words[0])
        return true;
    while (strcmp(words[0], command->name))
        if (++command == commands + COUNT_OF(commands))
            return config_refuse("unknown command \"%s\"; help lists the commands", words[0]);
    if (command->run == command_sleep && !number)
        return config_refuse("sleep works only in a script");
    if (!arguments_read(&given, command, words + 1))
        return false;
    if (run)
        command->run(&given);
    return true;
}
