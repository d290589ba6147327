// Package rawport sends and receives whole Ethernet frames on a Linux interface. It needs CAP_NET_RAW.
package rawport
