# Turns the runs of scripts/bench, then its cases, into a Markdown table and an SVG file `chart`.

function member(name,    rest) {
    rest = $6
    return sub(".*\"" name "\":", "", rest) ? rest + 0 : 0
}

function median(run, name,    a, b, c) {
    a = value[run, name, 1]; b = value[run, name, 2]; c = value[run, name, 3]
    return (a - b) * (a - c) <= 0 ? a : (b - a) * (b - c) <= 0 ? b : c
}

function grouped(number,    text) {
    text = sprintf("%.0f", number)
    while (match(text, /[0-9][0-9][0-9][0-9](,|$)/))
        text = substr(text, 1, RSTART) "," substr(text, RSTART + 1)
    return text
}

# A peer that does not time its calls reports no p99, which is not a p99 of 0.
function p99_of(run,    ms) {
    ms = median(run, "p99")
    return ms ? sprintf(ms < 0.05 ? "%.2f" : "%.1f", ms) : ""
}

function x_of(ratio) {
    return 480 + 56 * log(ratio < 0.125 ? 0.125 : ratio) / log(2)
}

function add_bar(label, ratio,    y, x, one) {
    y = 30 + 20 * bars++; x = x_of(ratio); one = x_of(1)
    svg = svg sprintf("<text x='8' y='%d'>%s</text>\n", y + 11, label)
    svg = svg sprintf("<rect x='%.0f' y='%d' width='%.0f' height='14' fill='%s'/>\n",
                      x < one ? x : one, y, x < one ? one - x : x - one,
                      ratio < 1 ? "#c0504d" : "#3a76af")
    svg = svg sprintf("<text x='850' y='%d' text-anchor='end'>%.1fx</text>\n", y + 11, ratio)
}

BEGIN {
    title["sql"] = "SQL"; title["message-db"] = "Message DB"; title["emmett"] = "Emmett"
    title["own-sql"] = "SQL"; title["plain"] = "without"
    print "| workload | callers | ops/s | p99 ms | MiB | peer | its ops/s | its p99 ms | ratio |"
    print "| --- | --- | ---: | ---: | ---: | --- | ---: | ---: | ---: |"
}

NR == FNR {
    run = $1 " " $2 " " $3 " " $4 " " $5
    value[run, "rate", ++rounds[run]] = member("ops_per_s")
    value[run, "p99", rounds[run]] = member("p99_ms")
    value[run, "memory", rounds[run]] = member("peak_rss_mib")
    next
}

{
    run = "gesta " $1 " " $2 " " $3 " " $4
    callers = $3 " " ($2 $3 == "threads1" ? "thread" : $2) ($4 ? ", " $4 " ms away" : "")
    row = sprintf("| %s | %s | %s | %s | %d |", $1, callers, grouped(median(run, "rate")),
                  p99_of(run), median(run, "memory"))
    workload = $1
    if (workload != "register-dup")
        sub(/-.*/, "", workload)
    shown = 0
    for (i = 5; i <= NF; i++) {
        split($i, peer, ":")
        via = peer[1] == "own-sql" ? "sql" : peer[1] == "plain" ? $2 : "-"
        other = (via == "-" ? peer[1] : "gesta") " " workload " " via " " peer[2] " " $4
        if (!(other in rounds))
            continue
        ratio = median(run, "rate") / median(other, "rate")
        printf "%s %s, %d | %s | %s | %.2f |\n", shown++ ? "| | | | | |" : row,
               title[peer[1]], peer[2], grouped(median(other, "rate")), p99_of(other), ratio
        add_bar($1 ", " callers " / " title[peer[1]], ratio)
    }
    if (!shown)
        print row " | | | |"
}

END {
    if (!bars)
        exit
    height = 40 + 20 * bars
    printf "<svg xmlns='http://www.w3.org/2000/svg' width='860' height='%d' " \
           "font-family='sans-serif' font-size='12'>\n", height >chart
    print "<rect width='100%' height='100%' fill='#fff'/>" >chart
    print "<text x='8' y='18' font-weight='bold'>Gesta's rate over a peer's</text>" >chart
    for (ratio = 0.25; ratio <= 32; ratio *= 2)
        printf "<path d='M%.0f 24V%d' stroke='#ccc'/><text x='%.0f' y='18' " \
               "text-anchor='middle'>%gx</text>\n", x_of(ratio), height - 8, x_of(ratio), ratio >chart
    print svg "</svg>" >chart
}
