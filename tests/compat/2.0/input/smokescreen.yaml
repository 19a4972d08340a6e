version: v1
services:
  - {name: build, project: ci, action: enforce, allowed_domains: [ok.test, "*.example.com"]}
  - {name: test, project: ci, action: enforce, allowed_domains: [v4.test]}
global_deny_list: [no.test]
