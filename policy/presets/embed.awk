# Turns preset files into the rows of the table in presets.c. NAME.read.policy becomes NAME:read.

FNR == 1 {
	name = FILENAME
	sub(/.*\//, "", name)
	sub(/\.policy$/, "", name)
	sub(/\./, ":", name)
	printf "%s{ \"%s\",\n", (NR == 1 ? "" : "},\n"), name
}

{
	gsub(/["\\]/, "\\\\&")
	print "\t\"" $0 "\\n\""
}

END { print "}," }
