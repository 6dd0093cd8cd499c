/* `gesta completion`: prints a bash script, whose words come from the table of subcommands. */
#include "report.h"
#include "subcommand.h"

#include <stdio.h>
#include <string.h>

/* The part of the script after _gesta_describe(), which describes the subcommand in `name`, or its
 * first word. Bash treats the = in --option=value as a word. */
static const char logic[] =
    "_gesta() {\n"
    "    local name='' words='' options='' valued='' files='' operands='' count=0 awaited='' i "
    "word\n"
    "    _gesta_describe\n"
    "    COMPREPLY=()\n"
    "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
    "        word=${COMP_WORDS[i]}\n"
    "        if [[ $awaited ]]; then\n"
    "            [[ $word == = || ${COMP_WORDS[i + 1]} == [=:@] || $word == [:@] ]] || awaited=''\n"
    "        elif [[ $word == -- || ($word != -* && $operands == \"$count\") ]]; then\n"
    "            [[ $word == -- ]] && ((i + 1 == COMP_CWORD)) &&\n"
    "                mapfile -t COMPREPLY < <(compgen -c -- \"${COMP_WORDS[COMP_CWORD]}\")\n"
    "            compopt -o default 2>/dev/null\n"
    "            return 0\n"
    "        elif [[ $word == -* ]]; then\n"
    "            [[ \"$valued \" == *\" $word \"* ]] && awaited=$word\n"
    "        elif [[ $words ]]; then\n"
    "            name+=${name:+ }$word\n"
    "            _gesta_describe\n"
    "        else\n"
    "            count=$((count + 1))\n"
    "        fi\n"
    "    done\n"
    "    word=${COMP_WORDS[COMP_CWORD]}\n"
    "    if [[ $awaited ]]; then\n"
    "        [[ \"$files \" == *\" $awaited \"* ]] && compopt -o dirnames 2>/dev/null\n"
    "    elif [[ $word == -* ]]; then\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"$options\" -- \"$word\")\n"
    "    elif [[ $words ]]; then\n"
    "        mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
    "    elif [[ \"$files \" == *' operand '* ]]; then\n"
    "        compopt -o default 2>/dev/null\n"
    "    fi\n"
    "    return 0\n"
    "}\n"
    "complete -F _gesta gesta";

static void print_option(const struct own_option *option)
{
    printf(" options+=' --%s'", option->name);
    if (option->value)
        printf(" valued+=' --%s'", option->name);
    if (option->value && strcmp(option->value, "DIR") == 0)
        printf(" files+=' --%s'", option->name);
}

static void print_subcommand(const struct subcommand *subcommand)
{
    const char *name = subcommand->name;
    int first = (int)strcspn(name, " ");
    printf("    [[ $name == '' ]] && words+=' %.*s'\n", first, name);
    if (name[first])
        printf("    [[ $name == '%.*s' ]] && words+='%s'\n", first, name, name + first);
    printf("    [[ $name == '%s' ]] && words=''", name);
    for (int i = 0; i < MAX_OWN_OPTIONS && subcommand->options[i].name; i++)
        print_option(&subcommand->options[i]);
    if (subcommand->takes_no_dsn)
        printf(" options=${options/ --dsn/}");
    if (subcommand->takes_file)
        printf(" files+=' operand'");
    if (subcommand->runs_command)
        printf(" operands=%d", subcommand->operand_count);
    putchar('\n');
}

static int run(const struct arguments *arguments)
{
    (void)arguments;
    printf("# shellcheck shell=bash\n"
           "# Completion for gesta, from `gesta completion`.\n"
           "_gesta_describe() {\n"
           "    words='' options='' valued='' files=''\n   ");
    for (int i = 0; i < COMMON_OPTIONS; i++)
        print_option(&common_options[i]);
    putchar('\n');
    for (const struct subcommand *const *each = subcommands; *each; each++)
        print_subcommand(*each);
    printf("}\n\n%s\n", logic);
    return EXIT_OK;
}

const struct subcommand completion_subcommand = {
    .name = "completion",
    .synopsis = "completion",
    .summary = "print completion for bash",
    .details = "Prints a script with which bash completes subcommands and options. It is\n"
               "installed for bash-completion; otherwise run: source <(gesta completion)",
    .takes_no_dsn = true,
    .run = run,
};
