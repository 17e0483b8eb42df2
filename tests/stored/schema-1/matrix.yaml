schema: 1
timeout: 60
stacks:
  old: {python: 3.7, packages: [tensorflow==1.15.5], date: 2021-01-06}
environments:
  k2.2.4: {stack: old, keras: 2.2.4}
  twin: {stack: old, keras: 2.2.4, device: cpu, expect_like: k2.2.4, variables: {A: b}, separator: posix}
profiles:
  default:
    loaders: "*"
    rules: [{recipes: hard-sigmoid, savers: k2.2.4, formats: h5}]
    exclude: "*/shim"
  all: {include: default, controls: false}
