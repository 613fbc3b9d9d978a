apiVersion: v2
name: fairlead
description: What the charts of all Fairlead operators share. Each links to it, so that none needs a dependency step.
type: library
version: 0.1.0
