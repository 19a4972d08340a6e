profile base
--label c=d
allow ok.test
deny no.test
limit upload 1MB
secret TOKEN ok.test
state NOTES
seed NOTES/first hello
