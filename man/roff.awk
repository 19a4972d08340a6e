# Turns a page of docs/ into a man page. Set with -v: name, section, summary, version, date.
#
# It knows headings, fenced code, lists, tables, `code`, **bold** and links. A line ": TERM" makes
# the next paragraph its definition. A table becomes such a list too, since its cells hold sentences
# that no terminal could set side by side.

function replace(text, old, new,    at, done) {
	while ((at = index(text, old))) {
		done = done substr(text, 1, at - 1) new
		text = substr(text, at + length(old))
	}
	return done text
}

function escape(text) {
	text = replace(replace(text, "\\", "\\e"), "-", "\\-")
	text = replace(replace(text, "'", "\\(aq"), "\"", "\\(dq")
	return replace(replace(text, "~", "\\(ti"), "^", "\\(ha")
}

# A link to another page keeps its text alone.
function unlink(text,    link) {
	while (match(text, /\[[^][]+\]\([^)]+\)/)) {
		link = substr(text, RSTART + 1, RLENGTH - 1)
		text = substr(text, 1, RSTART - 1) substr(link, 1, index(link, "]") - 1) \
			substr(text, RSTART + RLENGTH)
	}
	return text
}

# Code and bold are both set in bold, and may run over the end of a line.
function spans(text,    done) {
	text = escape(unlink(text))
	while (match(text, in_code ? "`" : "`|\\*\\*")) {
		if (RLENGTH == 1)
			in_code = !in_code
		else
			in_bold = !in_bold
		done = done substr(text, 1, RSTART - 1) (in_code || in_bold ? "\\fB" : "\\fR")
		text = substr(text, RSTART + RLENGTH)
	}
	return done text
}

function put(text) {
	if (pending)
		print pending
	pending = ""
	print "\\&" text
}

function cells_of(row, cells,    count, i) {
	count = split(replace(row, "\\|", "\001"), cells, / *\| */) - 2
	for (i = 1; i <= count; i++)
		cells[i] = replace(cells[i + 1], "\001", "|")
	return count
}

# With more than two columns, each row repeats the titles after the first.
function put_titles(row,    pair) {
	pair = cells_of(row, titles) == 2 && titles[2] != ""
	if (titles[1] != "")
		put(spans(titles[1] (pair ? " / " titles[2] : "") ":"))
}

function put_row(row,    cells, count, i) {
	count = cells_of(row, cells)
	pending = ".TP"
	put(spans(cells[1]))
	for (i = 2; i <= count; i++) {
		if (cells[i] == "")
			continue
		put(spans((count > 2 && titles[i] != "" ? titles[i] ": " : "") cells[i]))
		pending = ".br"
	}
	pending = ".PP"
}

BEGIN {
	printf ".nr HY 0\n.TH %s %s %s \"outgate %s\"\n.nh\n.ad l\n", toupper(name), section, date, version
	printf ".SH NAME\n%s \\- %s\n", name, summary
}

/^```/ {
	fenced = !fenced
	print (fenced ? ".PP\n.RS 2\n.EX" : ".EE\n.RE")
	pending = fenced ? "" : ".PP"
	next
}
fenced { put(escape($0)); next }

/^# / { print ".SH DESCRIPTION"; next }
/^#+ / {
	title = substr($0, length($1) + 2)
	gsub(/`/, "", title)
	printf "%s \"%s\"\n", $1 == "##" ? ".SH" : ".SS", escape($1 == "##" ? toupper(title) : title)
	pending = ""
	at_heading = 1
	next
}
/^$/ { pending = at_heading ? "" : ".PP"; rows = 0; next }
{ at_heading = 0 }

/^\|/ {
	if (++rows == 1)
		put_titles($0)
	else if (rows > 2)
		put_row($0)
	next
}
/^: / { pending = ".TP"; $0 = substr($0, 3) }
/^- / { pending = ".IP \\(bu 2"; $0 = substr($0, 3) }
/^[0-9]+\. / { pending = ".IP " $1 " 3"; $0 = substr($0, length($1) + 2) }
{ sub(/^ +/, ""); put(spans($0)) }
