/* A command as it is typed on the serial line. */
#include "kernel/monitor/command.h"

#define ESCAPE_KEY 0x1d /* Ctrl-] */
#define DELETE_KEY 0x7f

bool monitor_take(char byte)
{
    static char line[LINE_SIZE + 1]; /* one more, to notice a line that is too long */
    static size_t length;
    static bool open;

    if (byte == ESCAPE_KEY) {
        open = true;
        length = 0;
        print_prompt("", NULL);
    } else if (!open) {
        return false;
    } else if (byte == '\n' || byte == '\r') {
        open = false;
        print_prompt_end();
        monitor_line(line, length, 0, true);
    } else if (byte == '\b' || byte == DELETE_KEY) {
        if (length) {
            line[--length] = '\0';
            print_prompt(line, "\b \b");
        }
    } else if (length < LINE_SIZE && ((u8)byte >= ' ' || byte == '\t')) {
        line[length++] = byte;
        line[length] = '\0';
        print_prompt(line, line + length - 1);
    }
    return true;
}
