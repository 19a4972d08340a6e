# Turns preset files into the rows of the table in presets.c. Each gives two rows: NAME, and
# NAME:read, in which every allow is narrowed to GET and HEAD. Both have the same line numbers.
# Last lines that begin "# Read-only form adds: " are statements of NAME:read alone.

function row(name, text)
{
	printf "{ \"%s\",\n%s},\n", name, text
}

function finish()
{
	row(name, whole)
	if (whole !~ /# No read-only form/)
		row(name ":read", narrowed)
	whole = narrowed = ""
}

FNR == 1 {
	if (NR > 1)
		finish()
	name = FILENAME
	gsub(/.*\/|\.policy$/, "", name)
}

{
	gsub(/["\\]/, "\\\\&")
	more = FNR == 1 ? " (read-only)" : /^allow/ && !/methods=/ ? " methods=GET,HEAD" : ""
	if (sub(/^# Read-only form adds: /, "")) {
		narrowed = narrowed "\t\"" $0 "\\n\"\n"
		next
	}
	whole = whole "\t\"" $0 "\\n\"\n"
	narrowed = narrowed "\t\"" $0 more "\\n\"\n"
}

END { finish() }
